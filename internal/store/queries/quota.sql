-- name: DeleteWaiters :exec
DELETE FROM queue WHERE request_id = ANY((SELECT @ids::text[])::text[]);

-- name: InsertWaiters :exec
INSERT INTO queue (request_id, pool, lane, tenant, rank, queued_at, waiter)
SELECT unnest(@ids::text[]), unnest(@pools::text[]), unnest(@lanes::text[]), unnest(@tenants::text[]), unnest(@ranks::bigint[]),
    unnest(@queued_at::timestamptz[]), unnest(@waiters::json[]);

-- name: PutHolds :exec
INSERT INTO holds (request_id, pool, tenant, amount, reclaimable, holder)
SELECT unnest(@ids::text[]), unnest(@pools::text[]), unnest(@tenants::text[]), unnest(@amounts::bigint[]),
    unnest(@reclaimable::boolean[]), unnest(@holders::json[])
ON CONFLICT (request_id, pool) DO UPDATE
SET amount = excluded.amount, reclaimable = excluded.reclaimable, holder = excluded.holder;

-- name: DeleteHolds :exec
DELETE FROM holds WHERE request_id = ANY((SELECT @ids::text[])::text[]);

-- name: AddToTotals :exec
INSERT INTO pool_totals AS t (pool, tenant, used, firm)
SELECT unnest(@pools::text[]), unnest(@tenants::text[]), unnest(@used::bigint[]), unnest(@firm::bigint[])
ON CONFLICT (pool, tenant) DO UPDATE SET used = t.used + excluded.used, firm = t.firm + excluded.firm;

-- name: Totals :many
SELECT t.pool, t.tenant, t.used, t.firm FROM pool_totals t WHERE t.pool = ANY((SELECT @pools::text[])::text[]) AND t.used <> 0;

-- name: Holders :many
SELECT holder::text FROM holds WHERE pool = ANY((SELECT @pools::text[])::text[]);

-- name: Unmanaged :many
SELECT pool, amount FROM pool_unmanaged WHERE pool = ANY(@pools::text[]);

-- name: PutUnmanaged :exec
WITH changed AS (
    INSERT INTO pool_unmanaged AS u (pool, amount) VALUES (@pool, @amount)
    ON CONFLICT (pool) DO UPDATE SET amount = excluded.amount WHERE u.amount <> excluded.amount
    RETURNING pool
)
INSERT INTO wakeups (pool, due_at) SELECT changed.pool, @now FROM changed;

-- name: CountWaiting :many
SELECT pool, tenant, count(*) FROM queue WHERE pool = ANY(@pools::text[]) GROUP BY pool, tenant;

-- name: WakePools :exec
INSERT INTO wakeups (pool, due_at) SELECT unnest(@pools::text[]), @due_at;

-- name: NextWakeup :many
SELECT due_at FROM wakeups ORDER BY due_at LIMIT 1;

-- name: TakeWakeups :many
WITH taken AS (
    DELETE FROM wakeups WHERE pool IN (
        SELECT w.pool FROM wakeups w WHERE w.due_at <= @now GROUP BY w.pool ORDER BY min(w.due_at) LIMIT @most)
    RETURNING pool
)
SELECT DISTINCT pool FROM taken;
