-- name: Positions :many
SELECT lane.request_id, lane.place FROM (
    SELECT request_id, row_number() OVER (ORDER BY rank, queued_at, request_id) AS place
    FROM queue WHERE pool = @pool AND lane = 'waiting' AND tenant = @tenant
) lane WHERE lane.request_id = ANY(@ids::text[]);
