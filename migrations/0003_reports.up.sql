-- A pool's use and guarantees. A row holds until the pool's next one.
CREATE TABLE pool_samples (
    pool text COLLATE "C" NOT NULL,
    at   timestamptz NOT NULL,
    doc  json NOT NULL,
    PRIMARY KEY (pool, at)
);

-- A time for which a pool had one capacity at one contract price. It outlives
-- the pool, so that reports on the past do not change.
CREATE TABLE purchases (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pool       text COLLATE "C" NOT NULL,
    resource   text NOT NULL,
    capacity   bigint NOT NULL,
    unit_usd   numeric NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at   timestamptz
);
CREATE UNIQUE INDEX purchases_running ON purchases (pool) WHERE ended_at IS NULL;
