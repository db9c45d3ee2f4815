-- One statement, so that a request and its attempts are of one moment.
-- name: LoadRequests :many
SELECT r.id, r.tenant, r.name, r.kind, r.project, r.created_by, r.created_at, r.ask, s.version, s.doc,
    ARRAY(SELECT ARRAY[a.doc::text, a.digest, coalesce(a.resource::text, ''), CASE WHEN a.open THEN a.spec::text ELSE '' END]
        FROM attempts a WHERE a.request_id = r.id ORDER BY a.number DESC LIMIT 100)::text[] AS attempts
FROM unnest((SELECT @ids::text[])) AS wanted (id),
    LATERAL (SELECT * FROM requests WHERE requests.id = wanted.id LIMIT 1) r,
    LATERAL (SELECT * FROM statuses WHERE statuses.request_id = wanted.id LIMIT 1) s;

-- name: LockRequests :exec
SELECT 1 FROM statuses WHERE request_id = ANY((SELECT @ids::text[])::text[]) ORDER BY request_id FOR NO KEY UPDATE;

-- name: NewestByName :one
SELECT id FROM requests WHERE name = $1 AND tenant = $2 ORDER BY id DESC LIMIT 1;

-- name: UnfinishedByName :many
SELECT request_id FROM steps WHERE name = $1;

-- name: FenceName :exec
SELECT fence(NOT EXISTS (
    SELECT 1 FROM steps s JOIN requests r ON r.id = s.request_id
    WHERE s.name = @name AND (r.tenant = @tenant OR r.project = @project AND r.kind = @kind)
        AND s.request_id <> ALL(@known::text[])), 'name');

-- name: InsertRequest :exec
WITH request AS (
    INSERT INTO requests (id, tenant, name, kind, project, owner, created_by, created_at, ask)
    VALUES (@id, @tenant, @name, @kind, @project, @owner, @created_by, @created_at, @ask)
), step AS (
    INSERT INTO steps (request_id, name, project, due_at) VALUES (@id, @name, @project, @due_at)
)
INSERT INTO statuses (request_id, tenant, state, state_since, version, approvers, undecided, doc)
VALUES (@id, @tenant, @state, @created_at, 1, @approvers, @undecided, @doc);

-- name: UpdateStatus :exec
WITH updated AS (
    UPDATE statuses SET state = @state, state_since = @state_since, version = version + 1,
        approvers = @approvers, undecided = @undecided, doc = @doc
    WHERE request_id = @id AND version = @version
    RETURNING 1
)
SELECT fence(EXISTS (SELECT 1 FROM updated), 'request');

-- name: UpdateAsk :exec
UPDATE requests SET owner = $2, ask = $3 WHERE id = $1;

-- name: DeleteLabels :exec
DELETE FROM request_labels WHERE request_id = $1;

-- name: InsertLabels :exec
INSERT INTO request_labels (request_id, tenant, label) SELECT @id::text, @tenant::text, unnest(@labels::text[]);

-- name: InsertAttempt :exec
INSERT INTO attempts (request_id, number, tenant, kind, project, location, name, open, digest, doc, spec, resource)
VALUES ($1, $2, $3, $4, $5, $6, $7, true, $8, $9, $10, $11);

-- A null spec or resource is unchanged. A closed attempt keeps no resource.
-- name: UpdateAttempt :exec
UPDATE attempts SET open = @open::boolean, abandoned_at = @abandoned_at, digest = @digest, doc = @doc,
    spec = coalesce(sqlc.narg(spec), spec),
    resource = CASE WHEN @open::boolean THEN coalesce(sqlc.narg(resource), resource) END
WHERE request_id = @request_id AND number = @number;

-- name: InsertCharge :exec
INSERT INTO charges (tenant, request_id, request_name, kind, owner, labels, project, location, resource, tier,
    reservation, amount, pool, started_at, ended_at, priced, unit_usd, usd)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18);
