-- name: Census :many
SELECT state, count(*), min(state_since)::timestamptz AS oldest FROM statuses WHERE state = ANY(@states::text[]) GROUP BY state;

-- name: Database :one
SELECT current_setting('server_version_num')::integer / 10000 AS major, current_setting('transaction_read_only')::boolean AS read_only;
