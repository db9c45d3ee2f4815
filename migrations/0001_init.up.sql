-- Columns are what queries filter or sort on. The rest of a value is one json
-- document, whose fields are those of its type in internal/capacity.

-- fence aborts the transaction unless what it was decided on still holds. It
-- lets a whole transition go to the server in one round trip.
CREATE FUNCTION fence(ok boolean, what text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF ok IS NOT TRUE THEN
        RAISE EXCEPTION 'concurrent change of %', what USING ERRCODE = 'BR001';
    END IF;
END $$;

-- Rules: what replicas cache. Every edit raises settings.rules_version.

CREATE TABLE settings (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    rules_version bigint NOT NULL DEFAULT 1,
    doc           json NOT NULL DEFAULT '{}',
    prices        json NOT NULL DEFAULT '[]'
);
INSERT INTO settings DEFAULT VALUES;

CREATE TABLE tenants (
    name text COLLATE "C" PRIMARY KEY,
    doc  json NOT NULL
);

CREATE TABLE pools (
    name text COLLATE "C" PRIMARY KEY,
    doc  json NOT NULL
);

CREATE TABLE policies (
    tenant text COLLATE "C" NOT NULL, -- empty for the platform's own
    name   text COLLATE "C" NOT NULL,
    doc    json NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- Requests. Ids sort by age. What seldom changes is kept apart from what every
-- transition rewrites, so that a transition touches few indexes.

CREATE TABLE requests (
    id         text COLLATE "C" PRIMARY KEY,
    tenant     text COLLATE "C" NOT NULL,
    name       text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    project    text COLLATE "C" NOT NULL,
    owner      text COLLATE "C" NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL,
    ask        json NOT NULL
);
CREATE INDEX requests_by_tenant ON requests (tenant, id);
CREATE INDEX requests_by_name ON requests (name, tenant, id);
CREATE INDEX requests_by_owner ON requests (owner, id);
CREATE INDEX requests_by_kind ON requests (kind, tenant, id);

CREATE TABLE request_labels (
    label      text COLLATE "C" NOT NULL, -- key=value
    tenant     text COLLATE "C" NOT NULL,
    request_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (request_id, label)
);
CREATE INDEX request_labels_by_label ON request_labels (label, tenant, request_id);

CREATE TABLE statuses (
    request_id  text COLLATE "C" PRIMARY KEY,
    tenant      text COLLATE "C" NOT NULL,
    state       text COLLATE "C" NOT NULL,
    state_since timestamptz NOT NULL,
    version     bigint NOT NULL,
    -- The approvers that policy names, and whether a decision is awaited.
    approvers   text[] NOT NULL,
    undecided   boolean NOT NULL,
    doc         json NOT NULL
);
CREATE INDEX statuses_by_tenant ON statuses (tenant, state, request_id);
CREATE INDEX statuses_by_state ON statuses (state, request_id);
CREATE INDEX statuses_undecided ON statuses (request_id) WHERE undecided;

-- One narrow row for each unfinished request: when the worker next looks at it.
CREATE TABLE steps (
    request_id  text COLLATE "C" PRIMARY KEY,
    name        text COLLATE "C" NOT NULL,
    project     text COLLATE "C" NOT NULL,
    due_at      timestamptz NOT NULL,
    wakes       bigint NOT NULL DEFAULT 0,
    epoch       bigint NOT NULL DEFAULT 0,
    lease_until timestamptz,
    -- The end of a lease that ran out, until a worker has taken note of it.
    lapsed_at   timestamptz
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX steps_by_due ON steps (due_at);
CREATE INDEX steps_by_name ON steps (name);

CREATE TABLE attempts (
    request_id text COLLATE "C" NOT NULL,
    number     integer NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    project    text COLLATE "C" NOT NULL,
    location   text COLLATE "C" NOT NULL,
    name       text COLLATE "C" NOT NULL,
    open       boolean NOT NULL,
    -- Set when it was closed with a create that may yet arrive.
    abandoned_at timestamptz,
    digest     text NOT NULL,
    doc        json NOT NULL,
    spec       json NOT NULL,
    resource   json,
    PRIMARY KEY (request_id, number)
) WITH (fillfactor = 80);
CREATE INDEX attempts_open ON attempts (project, kind, location) WHERE open;
CREATE INDEX attempts_abandoned ON attempts (abandoned_at) WHERE abandoned_at IS NOT NULL;

-- Quota. Rows of queue and holds follow from the requests and the pools, and
-- pool_totals from holds; one transaction always changes them together.

CREATE TABLE queue (
    request_id text COLLATE "C" NOT NULL,
    pool       text COLLATE "C" NOT NULL, -- empty when it needs no quota
    lane       text COLLATE "C" NOT NULL CHECK (lane IN ('waiting', 'first', 'parked')),
    tenant     text COLLATE "C" NOT NULL,
    rank       bigint NOT NULL, -- the priority, negated
    queued_at  timestamptz NOT NULL,
    waiter     json NOT NULL,
    PRIMARY KEY (request_id, pool)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX queue_by_rank ON queue (pool, lane, tenant, rank, queued_at, request_id);
CREATE INDEX queue_by_age ON queue (pool, tenant, queued_at, request_id) WHERE lane = 'waiting';

CREATE TABLE holds (
    request_id  text COLLATE "C" NOT NULL,
    pool        text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    amount      bigint NOT NULL CHECK (amount > 0),
    reclaimable boolean NOT NULL,
    holder      json NOT NULL,
    PRIMARY KEY (request_id, pool)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX holds_by_pool ON holds (pool);

CREATE TABLE pool_totals (
    pool   text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    used   bigint NOT NULL,
    firm   bigint NOT NULL,
    PRIMARY KEY (pool, tenant)
) WITH (fillfactor = 50);

CREATE TABLE pool_unmanaged (
    pool   text COLLATE "C" PRIMARY KEY,
    amount bigint NOT NULL
);

-- Pools that need an admission pass. Rows are only inserted and deleted, so
-- that submissions to one pool never wait for each other.
CREATE TABLE wakeups (
    pool   text COLLATE "C" NOT NULL,
    due_at timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Periodic work, such as listing one place, that one replica takes each time it
-- is due. It is harmless to repeat, so it needs no lease.
CREATE TABLE chores (
    name   text COLLATE "C" PRIMARY KEY,
    due_at timestamptz NOT NULL
);

CREATE TABLE replicas (
    id      text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- What Google did lately with each accelerator in each location.
CREATE TABLE sightings (
    accelerator text COLLATE "C" NOT NULL,
    location    text COLLATE "C" NOT NULL,
    ready_at    timestamptz,
    wait_ms     bigint NOT NULL,
    stockout_at timestamptz,
    stockouts   bigint NOT NULL, -- since it was last delivered
    PRIMARY KEY (accelerator, location)
);

-- Records that outlive their requests.

CREATE TABLE events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL,
    type         text NOT NULL,
    actor        text NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    request_id   text COLLATE "C" NOT NULL,
    request_name text NOT NULL,
    state        text NOT NULL,
    reason       text NOT NULL,
    message      text NOT NULL,
    subject      text NOT NULL
);
CREATE INDEX events_by_tenant ON events (tenant, id);
CREATE INDEX events_by_request ON events (request_id, id);

-- One line of a footprint, held at one price within one month.
CREATE TABLE charges (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant       text COLLATE "C" NOT NULL,
    request_id   text COLLATE "C" NOT NULL,
    request_name text NOT NULL,
    kind         text NOT NULL,
    owner        text NOT NULL,
    labels       json NOT NULL,
    project      text NOT NULL,
    location     text NOT NULL,
    resource     text NOT NULL,
    tier         text NOT NULL,
    reservation  text NOT NULL,
    amount       bigint NOT NULL,
    pool         text NOT NULL, -- whose contract price applied, if any
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL,
    priced       boolean NOT NULL,
    unit_usd     numeric NOT NULL,
    usd          numeric NOT NULL
);
CREATE INDEX charges_by_tenant ON charges (tenant, ended_at) INCLUDE (started_at, usd);

CREATE TABLE idempotency_keys (
    subject    text COLLATE "C" NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    digest     bytea NOT NULL,
    answer     json NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (subject, tenant, key)
);
