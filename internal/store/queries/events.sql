-- name: InsertEvents :exec
INSERT INTO events (at, type, actor, tenant, request_id, request_name, state, reason, message, subject)
SELECT unnest(@at::timestamptz[]), unnest(@types::text[]), unnest(@actors::text[]), unnest(@tenants::text[]), unnest(@request_ids::text[]),
    unnest(@request_names::text[]), unnest(@states::text[]), unnest(@reasons::text[]), unnest(@messages::text[]), unnest(@subjects::text[]);

-- name: EventsOfRequest :many
SELECT * FROM events WHERE request_id = @request_id AND id > @after AND id <= @through ORDER BY id LIMIT @most;

-- ANY and the ORDER BY make the planner use the index by tenant. Filter.firstColumn explains why.
-- name: EventsOfTenants :many
SELECT e.* FROM unnest(@tenants::text[]) AS wanted (name), LATERAL (
    SELECT * FROM events own WHERE own.tenant = ANY(ARRAY[wanted.name]) AND own.id > @after AND own.id <= @through
    ORDER BY own.tenant, own.id LIMIT @most) e
ORDER BY e.id LIMIT @most;

-- name: AllEvents :many
SELECT * FROM events WHERE id > @after AND id <= @through AND (tenant = '' OR type NOT IN ('pool.updated', 'pool.deleted'))
ORDER BY id LIMIT @most;

-- name: EventKeys :many
SELECT DISTINCT tenant, request_id, state FROM events WHERE id > @after AND id <= @through;

-- name: Notify :exec
SELECT pg_notify('berth', @payload::text);
