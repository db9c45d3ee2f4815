package store

import (
	"context"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"
)

// Planning the frequent queries costs more than running them. They write a list
// or a limit as (SELECT $1), which hides its value from the planner, so that it
// makes one plan and keeps it. But the queue is empty at night and long after a
// burst, and any plan will do for an empty table. Only speed depends on what
// follows, so it may get lost behind a connection pooler.

// setUpPlanner keeps plans on the indexes, of which every query has one, and in
// their order. A bitmap scan reads all that matches before it can stop at a
// limit, and never marks the dead entries that a busy queue leaves behind.
func setUpPlanner(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off")
	return err
}

// usesPerPlan is how often a connection is used, on average, before its plans
// are made again. It bounds how far a table can outgrow them.
const usesPerPlan = 512

// refreshPlans reports whether the connection can be used.
func refreshPlans(ctx context.Context, conn *pgx.Conn) (bool, error) {
	if rand.N(usesPerPlan) > 0 {
		return true, nil
	}
	_, err := conn.Exec(ctx, "DISCARD PLANS")
	return err == nil, ctx.Err()
}
