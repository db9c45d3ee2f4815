package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/client"
)

// pollWait bounds each long poll, which answers early only for the state that
// is awaited. It is thus how late the steps on the way are shown.
const pollWait = "2s"

// waiting is the flags of a command that can stay until its work is done.
type waiting struct {
	Wait    bool          `short:"w" help:"Show progress until it is done."`
	Timeout time.Duration `placeholder:"30m" help:"Wait, but no longer than this. The request goes on."`
}

// finish prints the request, after waiting for the goal if that was asked for.
func (w waiting) finish(ctx context.Context, a *app, request client.Request, goal client.State, draw func(*table, client.Request)) error {
	var outcome error
	if w.Wait || w.Timeout > 0 {
		request, outcome = w.await(ctx, a, request, goal)
		if request.State == client.StateActive {
			draw = describe
		}
	}
	// Even after a failed wait, a script needs to learn what it has made.
	return errors.Join(outcome, a.print(request, func(t *table) { draw(t, request) }))
}

// await returns the request as it was last seen.
func (w waiting) await(ctx context.Context, a *app, request client.Request, goal client.State) (client.Request, error) {
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Timeout)
		defer cancel()
	}
	began, shown := time.Now(), ""
	progress := func(text string) {
		if text != shown {
			say(a.stderr, "%6s  %s", span(time.Since(began)), text)
		}
		shown = text
	}
	params := &client.GetRequestParams{Wait: new(pollWait), Until: new(string(goal))}
	for {
		progress(progressText(request))
		switch {
		case request.State == goal, request.State.Final() && goal.Final():
			return request, nil
		case request.State.Final():
			return request, &exitError{fmt.Errorf("%s ended before it was %s", fullName(request), goal), exitEnded}
		}
		next, err := client.Read[client.Request](a.api.GetRequest(ctx, request.Tenant, request.ID, params))
		for err != nil {
			if ctx.Err() != nil {
				return request, stoppedWaiting(ctx, request)
			}
			pause, again := client.RetryAfter(err)
			if !again {
				return request, err
			}
			progress(err.Error() + "; trying again")
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			next, err = client.Read[client.Request](a.api.GetRequest(ctx, request.Tenant, request.ID, params))
		}
		request = next
	}
}

func progressText(r client.Request) string {
	text := sentence(stateText(r.State, r.Reason), r.Message)
	if r.Queue != nil && r.Queue.Pool != "" {
		text += " [" + queueText(r.Queue) + "]"
	}
	return text
}

func stoppedWaiting(ctx context.Context, r client.Request) error {
	code := exitInterrupted
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		code = exitTimeout
	}
	return &exitError{fmt.Errorf("stopped waiting; %s goes on, and `berth get %[1]s` shows it", fullName(r)), code}
}
