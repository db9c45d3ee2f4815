-- Retention finds the oldest rows of each table that grows. Events need no
-- index for it, since their ids follow their times.

CREATE INDEX statuses_finished ON statuses (state_since) WHERE state IN ('RELEASED', 'FAILED', 'REJECTED');
CREATE INDEX charges_by_age ON charges (ended_at);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);
