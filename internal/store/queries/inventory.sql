-- name: Scans :many
SELECT * FROM scans WHERE project = ANY(@projects::text[]) ORDER BY project, kind;

-- name: PutScan :exec
INSERT INTO scans (project, kind, doc) VALUES ($1, $2, $3) ON CONFLICT (project, kind) DO UPDATE SET doc = excluded.doc;

-- name: ForgetOtherProjects :exec
WITH quotas AS (DELETE FROM google_quotas g WHERE g.project <> ALL(@projects::text[]))
DELETE FROM scans s WHERE s.project <> ALL(@projects::text[]);

-- name: UnmanagedUse :many
SELECT pool, amount, problem FROM pool_unmanaged WHERE pool = ANY(@pools::text[]);

-- name: PutUnmanagedProblem :exec
UPDATE pool_unmanaged SET problem = @problem WHERE pool = @pool;

-- An empty list of resources selects every quota.
-- name: GoogleQuotas :many
SELECT g.project, g.service, g.source, g.only_used, g.read_at, g.stale, coalesce((
    SELECT jsonb_agg(q) FROM jsonb_array_elements(g.quotas) q
    WHERE cardinality(@resources::text[]) = 0 OR q -> 'resources' ?| @resources::text[]), '[]')::jsonb AS quotas
FROM google_quotas g WHERE g.project = ANY(@projects::text[]) ORDER BY g.project, g.service;

-- name: GoogleQuotaSources :many
SELECT source FROM google_quotas WHERE project = $1 AND service = $2;

-- name: PutGoogleQuotas :exec
INSERT INTO google_quotas (project, service, source, only_used, read_at, stale, quotas) VALUES ($1, $2, $3, $4, $5, false, $6)
ON CONFLICT (project, service) DO UPDATE SET
    source = excluded.source, only_used = excluded.only_used, read_at = excluded.read_at, stale = false, quotas = excluded.quotas;

-- name: MarkGoogleQuotasStale :exec
UPDATE google_quotas SET stale = true WHERE project = $1 AND service = $2 AND NOT stale;
