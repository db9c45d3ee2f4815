-- name: Charged :one
SELECT coalesce(sum(usd), 0)::numeric FROM charges WHERE tenant = @tenant AND ended_at > @since;
