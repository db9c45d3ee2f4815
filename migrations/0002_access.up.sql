-- Who may do what. A subject is an e-mail address in lower case, group:NAME or
-- robot:TENANT.NAME. What belongs to a tenant is deleted with it.

CREATE TABLE members (
    tenant  text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    subject text COLLATE "C" NOT NULL,
    roles   text[] NOT NULL,
    PRIMARY KEY (tenant, subject)
);
CREATE INDEX members_by_subject ON members (subject);

CREATE TABLE admins (
    subject text COLLATE "C" PRIMARY KEY
);

CREATE TABLE tokens (
    id           text COLLATE "C" PRIMARY KEY,
    hash         bytea NOT NULL UNIQUE, -- SHA-256 of the secret
    subject      text COLLATE "C" NOT NULL,
    tenant       text COLLATE "C" REFERENCES tenants ON DELETE CASCADE, -- a robot's
    description  text NOT NULL,
    created_by   text COLLATE "C" NOT NULL,
    created_at   timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz
);
CREATE INDEX tokens_by_subject ON tokens (subject, id);
CREATE INDEX tokens_by_tenant ON tokens (tenant, id) WHERE tenant IS NOT NULL;

CREATE TABLE templates (
    tenant      text COLLATE "C" NOT NULL, -- empty for the platform's own
    name        text COLLATE "C" NOT NULL,
    description text NOT NULL,
    request     json NOT NULL,
    PRIMARY KEY (tenant, name)
);
