-- Sign-in through an identity provider, and notifications.

ALTER TABLE tokens
    ADD COLUMN session boolean NOT NULL DEFAULT false, -- made by signing in to the portal
    ADD COLUMN groups  text[] NOT NULL DEFAULT '{}';   -- a session's, without "group:"
CREATE INDEX sessions_by_expiry ON tokens (expires_at) WHERE session;

-- People who were offboarded. The identity provider may still vouch for them.
CREATE TABLE leavers (
    subject text COLLATE "C" PRIMARY KEY
);

CREATE TABLE webhooks (
    id          text COLLATE "C" PRIMARY KEY,
    tenant      text COLLATE "C" REFERENCES tenants ON DELETE CASCADE, -- null for the platform's own
    name        text COLLATE "C" NOT NULL,
    url         text NOT NULL,
    events      text[] NOT NULL,
    format      text NOT NULL,
    secret      text NOT NULL,
    after_event bigint NOT NULL, -- the last event before it was made
    created_at  timestamptz NOT NULL,
    UNIQUE NULLS NOT DISTINCT (tenant, name)
);

-- Every event up to this one has its deliveries.
CREATE TABLE webhook_cursor (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    through_event bigint NOT NULL DEFAULT 0
);
INSERT INTO webhook_cursor DEFAULT VALUES;

CREATE TABLE deliveries (
    webhook_id      text COLLATE "C" NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id        bigint NOT NULL,
    id              text COLLATE "C" NOT NULL,
    type            text NOT NULL,
    payload         json NOT NULL,
    state           text NOT NULL DEFAULT 'PENDING',
    attempts        integer NOT NULL DEFAULT 0, -- also the lease's epoch
    last_status     integer NOT NULL DEFAULT 0,
    last_error      text NOT NULL DEFAULT '',
    created_at      timestamptz NOT NULL,
    last_attempt_at timestamptz,
    due_at          timestamptz, -- the next try or the lease's end; null unless pending
    PRIMARY KEY (webhook_id, event_id)
);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due_at, event_id) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_ended ON deliveries (last_attempt_at) WHERE due_at IS NULL;
