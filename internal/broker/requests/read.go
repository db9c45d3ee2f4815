package requests

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/broker/access"
	"github.com/berth/berth/internal/broker/towire"
	"github.com/berth/berth/internal/broker/view"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

const (
	// maxWait bounds a long poll, and so how long it can go on after its caller has lost their roles.
	maxWait = 10 * time.Minute
	// finalReadTimeout bounds the last read of a long poll whose context has ended.
	finalReadTimeout = 2 * time.Second
)

// GetRequest reads a request. With params.Wait it is a long poll: it first waits until the request reaches
// params.Until (ACTIVE by default) or a final state. If ctx ends meanwhile, it returns the request as it is then.
func (s *Service) GetRequest(
	ctx context.Context, c *auth.Caller, tenant, ref string, params wire.GetRequestParams,
) (wire.Request, error) {
	wait, err := capacity.ParseDuration(cmp.Or(params.Wait, "0s"))
	if err != nil {
		return wire.Request{}, capacity.Invalidf("wait", "%.200v", err)
	}
	until, err := readState("until", cmp.Or(params.Until, string(capacity.Active)))
	if err != nil {
		return wire.Request{}, err
	}
	shown, err := s.showAfter(ctx, c, tenant, ref, until, min(wait, maxWait))
	if err == nil || wait <= 0 || ctx.Err() == nil || capacity.CodeOf(err) != "" {
		return shown, err
	}
	// A long poll still gets a response if its context has ended, as it does when the replica stops.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalReadTimeout)
	defer cancel()
	return s.showAfter(ctx, c, tenant, ref, until, 0)
}

func (s *Service) showAfter(
	ctx context.Context, c *auth.Caller, tenant, ref string, until capacity.State, wait time.Duration,
) (wire.Request, error) {
	r, err := s.await(ctx, c, tenant, ref, until, wait)
	if err != nil {
		return wire.Request{}, err
	}
	shown, err := s.showRead(ctx, c, []*capacity.Request{r})
	if err != nil {
		return wire.Request{}, err
	}
	return shown[0], nil
}

func readState(field, text string) (capacity.State, error) {
	state := capacity.State(strings.ToUpper(strings.TrimSpace(text)))
	if !slices.Contains(capacity.States(), state) {
		return "", capacity.Invalidf(field, "%.80q is not a state; use one of %v", text, capacity.States())
	}
	return state, nil
}

// reached reports whether a long poll for the state until is over. That includes a request that went through the
// state on its way to ACTIVE between two reads.
func reached(first, now, until capacity.State) bool {
	startup := []capacity.State{capacity.PendingApproval, capacity.Queued, capacity.Provisioning, capacity.Active}
	from, goal := slices.Index(startup, first), slices.Index(startup, until)
	return now == until || now.Final() || from >= 0 && from < goal && goal < slices.Index(startup, now)
}

// await reads a request until it has reached the state or the wait is over. It
// holds no connection between its reads.
func (s *Service) await(
	ctx context.Context, c *auth.Caller, tenant, ref string, until capacity.State, wait time.Duration,
) (*capacity.Request, error) {
	id, err := access.RequestID(ctx, s.store, tenant, ref)
	if err != nil {
		return nil, err
	}
	if wait <= 0 {
		return access.Request(ctx, s.store, c, tenant, id)
	}
	// The first state is not known yet, so the watch assumes the earliest, from which the most states end the wait.
	fired, stop := s.store.WatchStates(func(now capacity.State) bool { return reached(capacity.PendingApproval, now, until) }, id)
	defer stop()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	r, err := access.Request(ctx, s.store, c, tenant, id)
	if err != nil {
		return nil, err
	}
	for first, timeUp := r.State, false; !timeUp && !reached(first, r.State, until); {
		select {
		case <-fired:
		case <-timer.C:
			timeUp = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if r, err = s.store.Request(ctx, id); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// showRead shows requests as they were just read, and explains those that wait.
func (s *Service) showRead(ctx context.Context, c *auth.Caller, requests []*capacity.Request) ([]wire.Request, error) {
	rules, err := s.store.Rules(ctx, c.RulesVersion)
	if err != nil {
		return nil, err
	}
	viewer := &view.Viewer{Caller: c, Rules: rules, Now: s.store.Now(), Queues: s.queues}
	if slices.ContainsFunc(requests, viewer.Waits) {
		s.enableExplanations(ctx, viewer)
	}
	return viewer.Show(ctx, s.store, requests)
}

// GetRequestInput reads a request together with the input that would leave it unchanged, to fill in a form. That
// includes a change that is pending. The caller should set Complete on a draft.Input that it builds from that input.
func (s *Service) GetRequestInput(
	ctx context.Context, c *auth.Caller, tenant, ref string,
) (wire.Request, *wire.RequestInput, error) {
	r, err := access.Request(ctx, s.store, c, tenant, ref)
	if err != nil {
		return wire.Request{}, nil, err
	}
	if !access.MayReadSecrets(c, r) {
		return wire.Request{}, nil, capacity.Errorf(capacity.Forbidden,
			"The form for %s shows its scripts and variables, so it needs a role in %s; open the request's page instead.",
			r.Name, r.Tenant)
	}
	shown, err := s.showRead(ctx, c, []*capacity.Request{r})
	if err != nil {
		return wire.Request{}, nil, err
	}
	return shown[0], towire.Input(r, r.Latest().Terms), nil
}
