DROP TABLE idempotency_keys, charges, events, sightings, replicas, chores, wakeups, pool_unmanaged, pool_totals,
    holds, queue, attempts, steps, statuses, request_labels, requests, policies, pools, tenants, settings;
DROP FUNCTION fence;
