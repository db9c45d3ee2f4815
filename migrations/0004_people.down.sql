DROP TABLE deliveries, webhook_cursor, webhooks, leavers;
DELETE FROM tokens WHERE session;
ALTER TABLE tokens DROP COLUMN session, DROP COLUMN groups;
