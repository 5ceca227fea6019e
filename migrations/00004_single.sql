-- +goose Up

-- Does what commit_batch does, in fewer statements, for one write that has no claims.
-- The g_ arrays have its guards other than that of its own key. If any fails, or the batch is not new, or the
-- head is no longer where the gateway saw it, commit_batch takes over.
-- +goose StatementBegin
CREATE FUNCTION commit_single(
    batch_id bigint, seen_revision bigint, seen_batch bigint, t_actor text,
    g_key text[], g_until text[], g_revision bigint[],
    w_key text, w_prev bigint, w_body bytea, w_deleted boolean, w_brief boolean, w_cause bigint, w_origin bigint
) RETURNS SETOF batches LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    result batches;
    guards integer := coalesce(cardinality(g_key), 0);
    holds boolean := true;
    own_revision bigint := seen_revision + 1;
    own_origin bigint := CASE WHEN w_origin < 0 THEN own_revision ELSE w_origin END;
    own_segment integer;
    before bytea;
BEGIN
    -- The guards need no lock: if the head is still at the revision that was seen, they were read at it.
    FOR i IN 1 .. guards LOOP
        IF g_until[i] <> '' THEN
            PERFORM FROM objects WHERE key >= g_key[i] AND key < g_until[i] LIMIT 1;
            holds := NOT FOUND;
        ELSE
            holds := coalesce((SELECT revision FROM objects WHERE key = g_key[i]), 0) = g_revision[i];
        END IF;
        EXIT WHEN NOT holds;
    END LOOP;
    IF holds THEN
        UPDATE head SET revision = own_revision, batch = batch_id
        WHERE only_row AND revision = seen_revision AND batch = seen_batch
            AND coalesce((SELECT o.revision FROM objects o WHERE o.key = w_key), 0) = w_prev
            AND NOT EXISTS (SELECT FROM batches WHERE id = batch_id)
        RETURNING segment INTO own_segment;
    END IF;
    IF own_segment IS NULL THEN
        RETURN QUERY SELECT * FROM commit_batch(batch_id, seen_revision, seen_batch,
            ARRAY[t_actor], ARRAY[guards + 1], '{1}', '{0}',
            g_key || w_key, g_until || ''::text, g_revision || w_prev,
            ARRAY[w_key], ARRAY[w_prev], ARRAY[w_body], ARRAY[w_deleted], ARRAY[w_brief], ARRAY[w_cause], ARRAY[w_origin], NULL, NULL);
        RETURN;
    END IF;

    result := ROW (batch_id, own_revision, clock_timestamp(), ARRAY[own_revision]);
    IF w_prev = 0 THEN
        INSERT INTO objects VALUES (w_key, own_revision, own_origin, w_body);
    ELSIF w_deleted THEN
        DELETE FROM objects WHERE key = w_key RETURNING body INTO before;
    ELSE
        SELECT body INTO before FROM objects WHERE key = w_key;
        UPDATE objects SET revision = own_revision, origin = own_origin, body = w_body WHERE key = w_key;
    END IF;
    INSERT INTO changes VALUES (CASE WHEN w_brief THEN 0 ELSE own_segment END, own_revision, own_revision, result.time,
        w_cause, own_origin, w_prev, w_deleted, t_actor, w_key, w_body, before);
    INSERT INTO batches VALUES (result.*);
    RETURN NEXT result;
END $$;
-- +goose StatementEnd
