-- +goose Up

-- A pod with its earlier version is past the size from which a row's values move to a table of their own.
ALTER TABLE objects ALTER body SET STORAGE MAIN;
ALTER TABLE changes ALTER body SET STORAGE MAIN, ALTER prev_body SET STORAGE MAIN;

-- Does what commit_batch does, with a few statements for the whole batch in place of several for each write.
-- The batch must have no claims, and none of its transactions may write what another guards. If any guard
-- fails, or the batch is not new, commit_batch takes over.
-- +goose StatementBegin
CREATE FUNCTION commit_independent(
    batch_id bigint, seen_revision bigint, seen_batch bigint,
    t_actor text[], t_guards integer[], t_writes integer[], t_claims integer[],
    g_key text[], g_until text[], g_revision bigint[],
    w_key text[], w_prev bigint[], w_body bytea[], w_deleted boolean[], w_brief boolean[], w_cause bigint[], w_origin bigint[],
    c_name text[], c_take boolean[]
) RETURNS SETOF batches LANGUAGE plpgsql
-- No table is joined, for a plan made while it was small would go on reading all of it.
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    h head;
    result batches;
BEGIN
    SELECT * INTO h FROM head WHERE only_row FOR UPDATE;
    IF EXISTS (SELECT FROM batches WHERE id = batch_id) OR NOT remembers(h, seen_revision, seen_batch) OR EXISTS (
        SELECT FROM (SELECT DISTINCT * FROM unnest(g_key, g_until, g_revision) AS g (key, until, revision) OFFSET 0) AS g
        WHERE CASE WHEN g.until = '' THEN coalesce((SELECT o.revision FROM objects o WHERE o.key = g.key), 0) <> g.revision
            ELSE (SELECT true FROM objects o WHERE o.key >= g.key AND o.key < g.until LIMIT 1) END
    ) THEN
        RETURN QUERY SELECT * FROM commit_batch(batch_id, seen_revision, seen_batch, t_actor, t_guards, t_writes, t_claims,
            g_key, g_until, g_revision, w_key, w_prev, w_body, w_deleted, w_brief, w_cause, w_origin, c_name, c_take);
        RETURN;
    END IF;
    result := ROW (batch_id, h.revision + cardinality(w_key), clock_timestamp(), ARRAY(
        SELECT h.revision + 1 + coalesce(t_writes[t - 1], 0) FROM generate_subscripts(t_writes, 1) AS t ORDER BY t));

    -- Every part of one statement sees the objects as they were before it.
    WITH w AS (
        SELECT u.key, u.prev, u.body, u.deleted, u.brief, u.cause, h.revision + u.n AS revision, t_actor[t] AS actor,
            result.outcomes[t] AS txn, CASE WHEN u.origin < 0 THEN result.outcomes[t] ELSE u.origin END AS origin
        FROM unnest(w_key, w_prev, w_body, w_deleted, w_brief, w_cause, w_origin)
                WITH ORDINALITY AS u (key, prev, body, deleted, brief, cause, origin, n),
            LATERAL (SELECT 1 + width_bucket(u.n::integer - 1, t_writes) AS t) AS owner
    ), logged AS (
        INSERT INTO changes
        SELECT CASE WHEN brief THEN 0 ELSE h.segment END, revision, txn, result.time, cause, origin, prev, deleted, actor, key, body,
            CASE WHEN prev <> 0 THEN (SELECT o.body FROM objects o WHERE o.key = w.key) END
        FROM w
    ), created AS (
        INSERT INTO objects SELECT key, revision, origin, body FROM w WHERE prev = 0
    ), updated AS (
        INSERT INTO objects SELECT key, revision, origin, body FROM w WHERE prev <> 0 AND NOT deleted
        ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, origin = excluded.origin, body = excluded.body
    ), deleted AS (
        DELETE FROM objects WHERE key = ANY (ARRAY(SELECT key FROM w WHERE prev <> 0 AND deleted))
    ), advanced AS (
        UPDATE head SET revision = result.revision, batch = batch_id WHERE only_row
    )
    INSERT INTO batches VALUES (result.*);
    RETURN NEXT result;
END $$;
-- +goose StatementEnd
