-- +goose Up

-- The one row that every commit locks, which is what makes revisions gapless and ordered.
CREATE TABLE head (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    revision    bigint  NOT NULL,
    batch       bigint  NOT NULL, -- the batch that made this revision
    floor       bigint  NOT NULL, -- the log has every lasting change after this revision
    brief_floor bigint  NOT NULL, -- and every change at all after this one
    segment     integer NOT NULL  -- the partition of changes that is being written
) WITH (fillfactor = 10);
INSERT INTO head VALUES (true, 1, 0, 1, 1, 1);

CREATE TABLE objects (
    key      text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    origin   bigint NOT NULL,
    body     bytea  NOT NULL
) WITH (fillfactor = 80);

-- Each row has the object before and after, so it needs no other row to be understood.
-- Segment 0 holds the changes that are kept only briefly. The others are dropped whole.
CREATE TABLE changes (
    segment       integer     NOT NULL,
    revision      bigint      NOT NULL,
    txn           bigint      NOT NULL, -- the first revision of its transaction
    time          timestamptz NOT NULL,
    cause         bigint      NOT NULL,
    origin        bigint      NOT NULL,
    prev_revision bigint      NOT NULL, -- 0 for a creation
    deleted       boolean     NOT NULL, -- if so, body is the object's last state
    actor         text        NOT NULL,
    key           text COLLATE "C" NOT NULL,
    body          bytea       NOT NULL,
    prev_body     bytea
) PARTITION BY LIST (segment);
CREATE INDEX ON changes (revision);
CREATE TABLE changes_0 PARTITION OF changes FOR VALUES IN (0);
CREATE TABLE changes_1 PARTITION OF changes FOR VALUES IN (1);

CREATE TABLE segments (
    id            integer PRIMARY KEY,
    opened        timestamptz NOT NULL DEFAULT now(),
    closed        timestamptz,
    last_revision bigint
);
INSERT INTO segments (id) VALUES (1);

-- What recent batches came to, so that a batch sent twice is made once.
CREATE TABLE batches (
    id       bigint PRIMARY KEY,
    revision bigint      NOT NULL,
    time     timestamptz NOT NULL,
    outcomes bigint[]    NOT NULL
);

-- Values that only one object may hold, such as a ClusterIP.
CREATE TABLE claims (
    name text COLLATE "C" PRIMARY KEY
);

-- The keys that encrypt bodies, each wrapped by a key that is not in the database.
CREATE TABLE data_keys (
    id      integer PRIMARY KEY, -- random, so that two histories of one database cannot share one
    made    timestamptz NOT NULL, -- the newest key is the one that encrypts
    wrapped bytea NOT NULL
);

-- Whether this database's history includes the batch that a gateway last saw.
-- +goose StatementBegin
CREATE FUNCTION remembers(h head, seen_revision bigint, seen_batch bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF h.batch = seen_batch OR seen_revision <= h.brief_floor THEN
        RETURN h.revision >= seen_revision;
    END IF;
    RETURN EXISTS (SELECT FROM batches WHERE id = seen_batch);
END $$;
-- +goose StatementEnd

-- Makes a batch of transactions. Their parts come as parallel arrays, and each t_*s array says
-- where a transaction's share of them ends. An outcome is the transaction's first revision, or
-- -1 for a failed guard or -2 for a taken claim.
-- It returns no row, and changes nothing, if the database does not remember seen_batch.
-- +goose StatementBegin
CREATE FUNCTION commit_batch(
    batch_id bigint, seen_revision bigint, seen_batch bigint,
    t_actor text[], t_guards integer[], t_writes integer[], t_claims integer[],
    g_key text[], g_until text[], g_revision bigint[],
    w_key text[], w_prev bigint[], w_body bytea[], w_deleted boolean[], w_brief boolean[], w_cause bigint[], w_origin bigint[],
    c_name text[], c_take boolean[]
) RETURNS SETOF batches LANGUAGE plpgsql
-- A plan made while a table was nearly empty would otherwise go on scanning it as it grows.
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    h head;
    result batches;
    outcome bigint;
    next_revision bigint;
    own_origin bigint;
    before bytea;
    g integer := 1;
    w integer := 1;
    c integer := 1;
BEGIN
    -- The lock comes first, in a statement of its own: each later statement then takes a snapshot
    -- that includes the previous batch.
    SELECT * INTO h FROM head WHERE only_row FOR UPDATE;
    SELECT * INTO result FROM batches WHERE id = batch_id;
    IF FOUND THEN
        RETURN NEXT result;
        RETURN;
    END IF;
    IF NOT remembers(h, seen_revision, seen_batch) THEN
        RETURN;
    END IF;
    result := ROW (batch_id, h.revision, clock_timestamp(), '{}');
    next_revision := h.revision + 1;

    FOR t IN 1 .. cardinality(t_actor) LOOP
        outcome := next_revision;
        FOR i IN g .. t_guards[t] LOOP
            IF g_until[i] <> '' THEN
                IF EXISTS (SELECT FROM objects WHERE key >= g_key[i] AND key < g_until[i]) THEN
                    outcome := -1;
                END IF;
            ELSIF coalesce((SELECT revision FROM objects WHERE key = g_key[i]), 0) <> g_revision[i] THEN
                outcome := -1;
            END IF;
            EXIT WHEN outcome < 0;
        END LOOP;
        FOR i IN c .. t_claims[t] LOOP
            EXIT WHEN outcome < 0;
            IF c_take[i] AND EXISTS (SELECT FROM claims WHERE name = c_name[i]) THEN
                outcome := -2;
            END IF;
        END LOOP;

        IF outcome > 0 THEN
            FOR i IN w .. t_writes[t] LOOP
                own_origin := CASE WHEN w_origin[i] < 0 THEN outcome ELSE w_origin[i] END;
                before := NULL;
                IF w_prev[i] = 0 THEN
                    INSERT INTO objects VALUES (w_key[i], next_revision, own_origin, w_body[i]);
                ELSIF w_deleted[i] THEN
                    DELETE FROM objects WHERE key = w_key[i] RETURNING body INTO before;
                ELSE
                    SELECT body INTO before FROM objects WHERE key = w_key[i];
                    UPDATE objects SET revision = next_revision, origin = own_origin, body = w_body[i] WHERE key = w_key[i];
                END IF;
                INSERT INTO changes VALUES (CASE WHEN w_brief[i] THEN 0 ELSE h.segment END, next_revision, outcome, result.time,
                    w_cause[i], own_origin, w_prev[i], w_deleted[i], t_actor[t], w_key[i], w_body[i], before);
                next_revision := next_revision + 1;
            END LOOP;
            FOR i IN c .. t_claims[t] LOOP
                IF c_take[i] THEN
                    INSERT INTO claims VALUES (c_name[i]);
                ELSE
                    DELETE FROM claims WHERE name = c_name[i];
                END IF;
            END LOOP;
        END IF;
        result.outcomes := result.outcomes || outcome;
        g := t_guards[t] + 1;
        w := t_writes[t] + 1;
        c := t_claims[t] + 1;
    END LOOP;

    result.revision := next_revision - 1;
    IF result.revision > h.revision THEN
        UPDATE head SET revision = result.revision, batch = batch_id WHERE only_row;
    END IF;
    INSERT INTO batches VALUES (result.*);
    RETURN NEXT result;
END $$;
-- +goose StatementEnd
