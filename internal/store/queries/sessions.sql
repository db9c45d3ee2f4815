-- name: InsertSession :exec
WITH ended AS (DELETE FROM tokens WHERE tokens.id IN (
    SELECT t.id FROM tokens t WHERE t.session AND t.expires_at < @created_at FOR UPDATE SKIP LOCKED))
INSERT INTO tokens (id, hash, subject, description, created_by, created_at, expires_at, session, groups)
VALUES (@id, @hash, @subject, @description, @subject, @created_at, @expires_at, true, @groups);

-- name: InsertLeaver :exec
INSERT INTO leavers (subject) VALUES ($1) ON CONFLICT DO NOTHING;

-- name: DeleteLeaver :exec
DELETE FROM leavers WHERE subject = $1;
