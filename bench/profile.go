package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
)

const costliestStatements = `
SELECT format('%s ms run %s ms plan %s calls %s plans %s blocks each  %s',
    lpad(round(total_exec_time)::text, 7), lpad(round(total_plan_time)::text, 6), lpad(calls::text, 7),
    lpad(plans::text, 6), lpad(((shared_blks_hit + shared_blks_read) / greatest(calls, 1))::text, 6),
    left(regexp_replace(query, '\s+', ' ', 'g'), 70))
FROM pg_stat_statements ORDER BY total_exec_time + total_plan_time DESC LIMIT 25`

// profiled runs fn. With -profile, it also saves a CPU profile of the server under that name, covering span from the start,
// and lists the SQL statements that took longest.
func (r *rig) profiled(ctx context.Context, name string, span time.Duration, fn func() error) error {
	if r.profile == "" {
		return fn()
	}
	if _, err := r.db.Exec(ctx,
		"CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()"); err != nil {
		return err
	}
	saved := make(chan error, 1)
	go func() {
		profile, err := fetch(ctx, fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", r.metricsURL, max(1, span.Seconds())))
		saved <- errors.Join(err, writeFile(filepath.Join(r.profile, name+".pprof"), profile))
	}()
	if err := errors.Join(fn(), <-saved); err != nil {
		return err
	}
	rows, _ := r.db.Query(ctx, costliestStatements)
	var line string
	_, err := pgx.ForEachRow(rows, []any{&line}, func() error { fmt.Println(line); return nil })
	return err
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
