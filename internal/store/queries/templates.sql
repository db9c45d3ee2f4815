-- name: TemplateFor :one
SELECT request FROM templates WHERE tenant IN (@tenant::text, '') AND name = @name ORDER BY tenant DESC LIMIT 1;

-- name: OwnTemplate :one
SELECT * FROM templates WHERE tenant = $1 AND name = $2;

-- name: Templates :many
SELECT * FROM templates WHERE tenant = @tenant AND name > @after ORDER BY name LIMIT @most;

-- name: AllTemplates :many
SELECT * FROM templates ORDER BY tenant, name;

-- name: PutTemplate :exec
INSERT INTO templates (tenant, name, description, request) VALUES ($1, $2, $3, $4)
ON CONFLICT (tenant, name) DO UPDATE SET description = excluded.description, request = excluded.request;

-- name: DeleteTemplate :exec
DELETE FROM templates WHERE tenant = $1 AND name = $2;
