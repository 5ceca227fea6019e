-- +goose Up

-- Both indexes are partial, so that a user's create or update and a heartbeat pay for neither.
-- What a transaction caused. Its own changes are found by their revisions.
CREATE INDEX ON changes (origin, revision) WHERE cause <> 0 AND segment <> 0;
-- Where an object's life ended. From there, as from its current revision, prev_revision leads back.
CREATE INDEX ON changes (key, revision) WHERE deleted;

-- When a node's rules came to include the changes in (since, revision].
CREATE TABLE arrivals (
    revision bigint      NOT NULL,
    node     text        NOT NULL,
    since    bigint      NOT NULL,
    time     timestamptz NOT NULL,
    PRIMARY KEY (revision, node)
);
