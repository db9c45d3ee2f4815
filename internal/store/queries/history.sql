-- name: AddSample :exec
INSERT INTO pool_samples (pool, at, doc) SELECT @pool::text, @at::timestamptz, CAST(sqlc.arg(doc)::text AS json)
WHERE sqlc.arg(doc)::text IS DISTINCT FROM (SELECT s.doc::text FROM pool_samples s WHERE s.pool = @pool::text ORDER BY s.at DESC LIMIT 1)
ON CONFLICT DO NOTHING;

-- The last sample before the cut stays, since it holds for the time after it.
-- name: ForgetSamples :exec
DELETE FROM pool_samples s
WHERE s.pool = @pool AND s.at < (SELECT max(l.at) FROM pool_samples l WHERE l.pool = @pool AND l.at <= @cut::timestamptz);

-- name: DeleteSamples :exec
DELETE FROM pool_samples WHERE pool = $1;

-- name: FirstSampled :many
SELECT at FROM pool_samples WHERE pool = $1 ORDER BY at LIMIT 1;

-- name: SamplesAt :many
SELECT t.at::timestamptz AS at, latest.doc FROM unnest(@times::timestamptz[]) t (at),
    LATERAL (SELECT s.doc FROM pool_samples s WHERE s.pool = @pool AND s.at <= t.at ORDER BY s.at DESC LIMIT 1) latest
ORDER BY 1;
