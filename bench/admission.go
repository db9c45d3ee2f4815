package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// class is one of the three streams of requests that every tenant submits.
type class struct {
	name            string
	count, size     int
	every, duration time.Duration
	priority        int
}

// This is the baseline load of the scheduler benchmark of Kueue (Apache-2.0). Kueue's cohorts are pools here, and its
// cluster queues are tenants.
var (
	kueuePlatform = platform{pools: 5, tenantsPerPool: 6, guaranteed: 20, limit: 120}
	kueueClasses  = []class{
		{"large", 50, 20, 1200 * time.Millisecond, time.Second, 200},
		{"medium", 100, 5, 500 * time.Millisecond, 500 * time.Millisecond, 100},
		{"small", 350, 1, 100 * time.Millisecond, 200 * time.Millisecond, 50},
	}
)

func (c class) body() string {
	return reservation(c.size, `"reclaimable": true, "onLoss": "requeue"`,
		fmt.Sprintf(`"priority": %d, "duration": %q, "labels": {"class": %q}`, c.priority, c.duration, c.name))
}

// admissionResult is printed as the last line of the benchmark's output.
type admissionResult struct {
	Requests          int                `json:"requests"`
	WallSeconds       float64            `json:"wallSeconds"`
	FloorSeconds      float64            `json:"floorSeconds"`
	UsefulUtilisation float64            `json:"usefulUtilisation"`
	Evictions         int                `json:"evictions"`
	MeanWaitSeconds   map[string]float64 `json:"meanWaitSeconds"`
}

func benchAdmission(ctx context.Context, o options) error {
	r, err := startRig(ctx, o)
	if err != nil {
		return err
	}
	defer r.stop()
	tenants, err := r.setUp(ctx, kueuePlatform)
	if err != nil {
		return err
	}
	result := admissionResult{MeanWaitSeconds: map[string]float64{}}
	for _, c := range kueueClasses {
		result.Requests += o.scaled(c.count) * len(tenants)
		result.FloorSeconds += float64(o.scaled(c.count)*c.size) * c.duration.Seconds() / float64(kueuePlatform.guaranteed)
	}

	var samples []sample
	before, began := r.cpu(), time.Now()
	if err := r.profiled(ctx, "admission", time.Duration(result.FloorSeconds*1.25*float64(time.Second)), func() (err error) {
		samples, err = r.replay(ctx, tenants)
		return err
	}); err != nil {
		return err
	}
	cpu := r.cpu().since(before)
	var expired int
	var ended time.Time
	var other string
	err = r.db.QueryRow(ctx, outcomeQuery).Scan(&expired, &ended, &result.Evictions, &other)
	if err == nil && expired != result.Requests {
		err = fmt.Errorf("%d of %d requests ran for their whole duration; one that did not:\n%s", expired, result.Requests, other)
	}
	if err := errors.Join(err, r.checkCloud(ctx, result.Requests, 0)); err != nil {
		return err
	}
	result.WallSeconds = thousandths(ended.Sub(began).Seconds())
	result.UsefulUtilisation = thousandths(result.FloorSeconds / result.WallSeconds)

	ratio := result.WallSeconds / result.FloorSeconds
	report("wall time", "%.1f s, %.2f times the floor of %.1f s %s", result.WallSeconds, ratio, result.FloorSeconds,
		verdict(ratio <= 1.5, "1.5"))
	for _, c := range kueueClasses {
		var mean, p99 float64
		if err := r.db.QueryRow(ctx, waitsQuery, "class="+c.name).Scan(&mean, &p99); err != nil {
			return err
		}
		result.MeanWaitSeconds[c.name] = thousandths(mean)
		report("wait, "+c.name, "mean %.2f s, p99 %.2f s", mean, p99)
	}
	if err := r.reportStraggler(ctx); err != nil {
		return err
	}
	report("useful utilisation", "%.1f%%", 100*result.UsefulUtilisation)
	report("evictions", "%d", result.Evictions)
	report("CPU per request", "%s", cpu.per(result.Requests))
	report("server's peak memory", "%.0f MB", r.peakMegabytes())
	report("plot", "%s", o.plot)
	if err := writeFile(o.plot, plot(samples, len(tenants)*int(kueuePlatform.guaranteed), result.FloorSeconds)); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

const outcomeQuery = `
SELECT count(*) FILTER (WHERE doc->>'reason' = 'EXPIRED' AND state = 'RELEASED'), max(state_since),
    (SELECT count(*) FROM attempts WHERE doc->>'outcome' = 'RECLAIMED'),
    (SELECT coalesce(string_agg(concat_ws(' ', at, type, reason, message), E'\n' ORDER BY id), '') FROM events
        WHERE request_id = (SELECT min(request_id) FROM statuses WHERE doc->>'reason' <> 'EXPIRED' OR state <> 'RELEASED'))
FROM statuses`

// stragglerQuery gives the history of the last request to end, if it ended well after nearly all the others.
const stragglerQuery = `
WITH last AS (SELECT request_id, state_since FROM statuses ORDER BY state_since DESC LIMIT 10)
SELECT string_agg(line, E'\n') FROM (
    (SELECT request_id, concat_ws(' ', at, type, reason, message) AS line FROM events
        WHERE request_id = (SELECT request_id FROM last LIMIT 1) ORDER BY id)
    UNION ALL
    (SELECT request_id, doc::text FROM attempts WHERE request_id = (SELECT request_id FROM last LIMIT 1) ORDER BY number)
) history
WHERE (SELECT max(state_since) - min(state_since) FROM last) > '5 s'`

// reportStraggler explains a wall time that one request has made long.
func (r *rig) reportStraggler(ctx context.Context) error {
	var history *string
	err := r.db.QueryRow(ctx, stragglerQuery).Scan(&history)
	if history != nil {
		report("one request ended late", "\n%s", *history)
	}
	return err
}

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }

// A request's wait is measured from its submission to its last admission, so it includes any time that the request ran before
// it was reclaimed.
const waitsQuery = `
SELECT avg(wait), percentile_disc(0.99) WITHIN GROUP (ORDER BY wait) FROM (
    SELECT extract(epoch FROM max((a.doc->>'startedAt')::timestamptz) - r.created_at)::float8 AS wait
    FROM request_labels l JOIN requests r ON r.id = l.request_id JOIN attempts a ON a.request_id = r.id
    WHERE l.label = $1 GROUP BY r.id) waits`

// replay submits the load, and samples the pools' use until every request has ended.
func (r *rig) replay(ctx context.Context, tenants []tenant) ([]sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	began := time.Now()
	streams, streaming := errgroup.WithContext(ctx)
	for _, class := range kueueClasses {
		body := class.body()
		streams.Go(func() error {
			return r.together(streaming, tenants, len(tenants), func(_ int, c *caller, t tenant) error {
				return paced(r.scaled(class.count), class.every, func() error {
					return c.call(http.MethodPost, t.requests(), body)
				})
			})
		})
	}
	submitted := make(chan error, 1)
	go func() { submitted <- streams.Wait() }()

	var samples []sample
	for all := false; ; {
		select {
		case err := <-submitted:
			if all = true; err != nil {
				return nil, err
			}
		case <-time.After(sampleEvery):
		}
		s := sample{seconds: time.Since(began).Seconds()}
		var fullest int64
		var unfinished bool
		if err := r.db.QueryRow(ctx, sampleQuery).Scan(&s.bySize, &fullest, &unfinished); err != nil {
			return nil, err
		}
		if fullest > kueuePlatform.guaranteed*int64(kueuePlatform.tenantsPerPool) {
			return nil, fmt.Errorf("a pool was overspent: it held %d", fullest)
		}
		if samples = append(samples, s); all && !unfinished {
			return samples, nil
		}
	}
}

const sampleEvery = 200 * time.Millisecond

const sampleQuery = `
SELECT (SELECT json_object_agg(amount, held) FROM (SELECT amount, sum(amount) AS held FROM holds GROUP BY amount) sizes),
    (SELECT coalesce(max(held), 0) FROM (SELECT sum(amount) AS held FROM holds GROUP BY pool) pools),
    EXISTS (SELECT 1 FROM steps)`
