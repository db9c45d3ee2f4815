// Package smoke tries Berth's drivers on a project: it makes, reads, lists and
// deletes the cheapest resource of each kind. It needs no database.
package smoke

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
)

// Options say what to make, and where. None has a default.
type Options struct {
	Cloud                   *gcp.Cloud
	Project, Zone, Identity string
	Kinds                   []capacity.Kind
	TPUType, TPURuntime     string
	// Patience bounds each wait for a resource to be ready or gone, and Poll is
	// the time between reads. Settle is how long an unanswered create may yet land.
	Patience, Poll, Settle time.Duration
	In                     io.Reader
	Out                    io.Writer
}

// ErrDeclined means that the operator did not agree, and nothing was made.
var ErrDeclined = errors.New("nothing was made")

// Run prints the cost, asks, and tries one kind after another. When ctx ends it
// makes no more, and still deletes what it has made.
func Run(ctx context.Context, o Options) error {
	stacks, err := o.plan()
	if err != nil {
		return err
	}
	o.say("This makes and then deletes, one kind at a time:")
	for _, r := range slices.Concat(stacks...) {
		o.say("  %s, %s", r.FullName(), r.cost)
	}
	o.say("Prices are estimates, without disks and surcharges. Each resource gets %s to become ready. Type yes to go on:", o.Patience)
	if !o.agreed(ctx) {
		return ErrDeclined
	}
	var failures error
	for _, stack := range stacks {
		kind, err := stack[len(stack)-1].Kind, o.try(ctx, stack)
		if err != nil {
			o.say("FAILED %s", kind)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", kind, err))
		} else {
			o.say("PASSED %s", kind)
		}
		if ctx.Err() != nil {
			return errors.Join(failures, ctx.Err())
		}
	}
	return failures
}

func (o *Options) say(format string, args ...any) { _, _ = fmt.Fprintf(o.Out, format+"\n", args...) }

func (o *Options) agreed(ctx context.Context) bool {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(o.In).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(strings.TrimSpace(line), "yes")
	case <-ctx.Done():
		return false
	}
}

func (o *Options) try(ctx context.Context, stack []resource) (err error) {
	if len(stack) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	r, lasting := stack[0], context.WithoutCancel(ctx)
	byHand := strings.Join(gcp.DeleteCommand(r.Target), " ")
	o.say("making %s; if this program is killed, run: %s", r.Name, byHand)
	// An interrupt must not leave the outcome of the create unknown.
	operation, err := o.Cloud.Create(lasting, r.Target, r.body, uuid.NewString())
	var settles time.Time
	if is(err, capacity.Unanswered) {
		settles = capacity.Timing{Settle: o.Settle}.Settled(time.Now())
	} else if err != nil {
		return err
	}
	if err == nil {
		err = o.awaitReady(ctx, r, &operation)
	}
	if err == nil {
		err = o.findInList(ctx, r)
	}
	if err == nil {
		o.say("%s is ready and listed", r.Name)
		err = o.try(ctx, stack[1:])
	}
	o.say("deleting %s", r.Name)
	if left := o.remove(lasting, r, &operation, settles); left != nil {
		err = errors.Join(err, fmt.Errorf("%s MAY STILL EXIST (%w); run: %s", r.FullName(), left, byHand))
	}
	return err
}

// read follows an operation, and then reads the resource.
func (o *Options) read(ctx context.Context, r resource, operation *capacity.Operation) (capacity.Observation, error) {
	if underWay(operation) {
		switch polled, err := o.Cloud.Poll(ctx, r.Target, operation.Name); {
		case is(err, capacity.Missing):
			operation.Done = true
		case err != nil:
			return capacity.Observation{}, err
		default:
			*operation = polled
		}
	}
	return o.Cloud.Get(ctx, r.Target)
}

func underWay(operation *capacity.Operation) bool { return operation.Name != "" && !operation.Done }

func (o *Options) awaitReady(ctx context.Context, r resource, create *capacity.Operation) error {
	return o.until(ctx, "it to be ready", func(ctx context.Context) (bool, error) {
		switch seen, err := o.read(ctx, r, create); {
		case err != nil:
			return false, err
		case create.Failure != nil:
			return true, create.Failure
		case seen.Failure != nil:
			return true, seen.Failure
		case seen.Phase == capacity.PhaseDead:
			return true, fmt.Errorf("it is %s", seen.State)
		default:
			return seen.Phase == capacity.PhaseReady, nil
		}
	})
}

func (o *Options) findInList(ctx context.Context, r resource) error {
	return o.until(ctx, "it to be listed with its marker", func(ctx context.Context) (bool, error) {
		listed, err := o.Cloud.List(ctx, r.Place)
		return slices.ContainsFunc(listed, func(seen capacity.Observation) bool { return seen.Name == r.Name && seen.Marker == r.marker }), err
	})
}

// remove returns once Google has nothing of the resource, and no create can still make it.
func (o *Options) remove(ctx context.Context, r resource, create *capacity.Operation, settles time.Time) error {
	var deletion capacity.Operation
	return o.until(ctx, "it to be gone", func(ctx context.Context) (bool, error) {
		seen, err := o.read(ctx, r, create)
		switch {
		case err != nil:
			return false, err
		case seen.Phase == capacity.PhaseAbsent:
			return deletion.Name != "" || !underWay(create) && time.Now().After(settles), nil
		case seen.Marker != r.marker:
			return true, errors.New("it does not carry this run's marker")
		case underWay(&deletion):
			_, err = o.read(ctx, r, &deletion)
		case seen.Phase != capacity.PhaseDeleting:
			deletion, err = o.Cloud.Delete(ctx, r.Target, seen, uuid.NewString())
		}
		return false, err
	})
}

// until repeats check until it is done, Google refuses it for good, or patience ends.
func (o *Options) until(ctx context.Context, what string, check func(context.Context) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, o.Patience)
	defer cancel()
	for {
		done, err := check(ctx)
		if done || is(err, capacity.Refused) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("waiting for %s: %w", what, ctx.Err()), err)
		case <-time.After(o.Poll):
		}
	}
}

func is(err error, class capacity.FailureClass) bool {
	failure, ok := errors.AsType[*capacity.Failure](err)
	return ok && failure.Class == class
}
