package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	// longestWait bounds how long a long poll outlives its caller's roles.
	longestWait = 10 * time.Minute
	// partingTimeout bounds the answer to a long poll that is ended early.
	partingTimeout = 2 * time.Second
)

// GetRequest reads a request. With a wait, it first waits for the state, ACTIVE
// by default, or a final one; if ctx ends meanwhile, it answers with what it has.
func (b *Broker) GetRequest(ctx context.Context, c *auth.Caller, tenant, ref string, params wire.GetRequestParams) (wire.Request, error) {
	wait, err := capacity.ParseDuration(cmp.Or(params.Wait, "0s"))
	if err != nil {
		return wire.Request{}, capacity.Invalidf("wait", "%.200v", err)
	}
	until, err := readState("until", cmp.Or(params.Until, string(capacity.Active)))
	if err != nil {
		return wire.Request{}, err
	}
	shown, err := b.showAfter(ctx, c, tenant, ref, until, min(wait, longestWait))
	if err == nil || wait <= 0 || ctx.Err() == nil || capacity.CodeOf(err) != "" {
		return shown, err
	}
	// A wait that is cut short, even within a read, still gets its answer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	return b.showAfter(ctx, c, tenant, ref, until, 0)
}

func (b *Broker) showAfter(ctx context.Context, c *auth.Caller, tenant, ref string, until capacity.State, wait time.Duration) (wire.Request, error) {
	r, err := b.await(ctx, c, tenant, ref, until, wait)
	if err != nil {
		return wire.Request{}, err
	}
	shown, err := b.showRead(ctx, c, []*capacity.Request{r})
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

// reached also counts a state on the way up that was passed between two reads.
func reached(first, now, until capacity.State) bool {
	up := []capacity.State{capacity.PendingApproval, capacity.Queued, capacity.Provisioning, capacity.Active}
	from, goal := slices.Index(up, first), slices.Index(up, until)
	return now == until || now.Final() || from >= 0 && from < goal && goal < slices.Index(up, now)
}

// await reads a request until it has reached the state or the wait is over. It
// holds no connection between its reads.
func (b *Broker) await(ctx context.Context, c *auth.Caller, tenant, ref string, until capacity.State, wait time.Duration) (*capacity.Request, error) {
	id, err := idOf(ctx, b.store, tenant, ref)
	if err != nil {
		return nil, err
	}
	if wait <= 0 {
		return visibleRequest(ctx, b.store, c, tenant, id)
	}
	fired, stop := b.store.Watch(id)
	defer stop()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	r, err := visibleRequest(ctx, b.store, c, tenant, id)
	if err != nil {
		return nil, err
	}
	for first, timeUp := r.State, false; !timeUp && !reached(first, r.State, until); {
		select {
		case <-fired:
		case <-timer.C:
			timeUp = true
		case <-ctx.Done():
			return r, nil
		}
		next, err := b.store.Request(ctx, r.ID)
		switch {
		case ctx.Err() != nil:
			return r, nil
		case err != nil:
			return nil, err
		}
		r = next
	}
	return r, nil
}

// showRead shows requests as they were just read, and explains those that wait.
func (b *Broker) showRead(ctx context.Context, c *auth.Caller, requests []*capacity.Request) ([]wire.Request, error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return nil, err
	}
	v := &viewer{caller: c, rules: rules, now: b.store.Now()}
	if v.explains = slices.ContainsFunc(requests, v.waits); v.explains {
		v.sightings = b.recentSightings(ctx)
	}
	return v.show(ctx, b.store, requests)
}

// maxScans bounds the search for requests that await the caller. A page may
// then be short, and its token goes on from there.
const maxScans = 20

// idLag is far more than an id can be younger than its request's createdAt.
const idLag = 5 * time.Minute

// ListRequests lists the requests that the caller may see, newest first.
func (b *Broker) ListRequests(ctx context.Context, c *auth.Caller, tenant string, params wire.ListRequestsParams) (wire.RequestList, error) {
	visible, err := b.visibleIn(ctx, c, tenant)
	if err != nil {
		return wire.RequestList{}, err
	}
	filter, err := readFilter(c, params, b.store.Now())
	if err != nil {
		return wire.RequestList{}, err
	}
	size, before, err := Page{Size: params.PageSize, Token: params.PageToken}.open()
	if err != nil {
		return wire.RequestList{}, err
	}
	filter.Visible, filter.Before, filter.Limit = visible, before, size+1
	if !filter.InStateBefore.IsZero() {
		// What is stuck is at least that old, so the search skips all newer ids.
		if oldEnough := capacity.IDAt(requestIDPrefix, filter.InStateBefore.Add(idLag)); before == "" || oldEnough < before {
			filter.Before = oldEnough
		}
	}
	var found []*capacity.Request
	more := true
	for scans := 0; more && len(found) <= size && scans < maxScans; scans++ {
		ids, err := b.store.Find(ctx, filter)
		if err != nil {
			return wire.RequestList{}, err
		}
		requests, err := b.store.Requests(ctx, ids)
		if err != nil {
			return wire.RequestList{}, err
		}
		// A request may have moved on between the two reads.
		found = append(found, slices.DeleteFunc(requests, func(r *capacity.Request) bool {
			return !mayRead(c, r) || filter.Undecided && !awaits(c, r) || len(filter.States) > 0 && !slices.Contains(filter.States, r.State)
		})...)
		if more = len(ids) == filter.Limit; more {
			filter.Before, filter.Limit = ids[len(ids)-1], max(filter.Limit, defaultPageSize)
		}
	}
	page, next := cutPage(found, size, func(r *capacity.Request) string { return r.ID })
	if next == "" && more {
		next = pageToken(filter.Before)
	}
	items, err := b.showRead(ctx, c, page)
	return wire.RequestList{Items: items, NextPageToken: next}, err
}

// visibleIn is what the caller may list under a tenant's name; nil is everything.
func (b *Broker) visibleIn(ctx context.Context, c *auth.Caller, tenant string) (*store.Visible, error) {
	switch {
	case tenant == AllTenants && c.Admin:
		return nil, nil
	case tenant == AllTenants:
		return &store.Visible{Tenants: c.Tenants(), Approvers: c.Names()}, nil
	}
	_, _, refusal := b.tenant(ctx, c, tenant)
	if capacity.CodeOf(refusal) != capacity.NotFound {
		return &store.Visible{Tenants: []string{tenant}}, refusal
	}
	// To an outsider the tenant exists only while something in it awaits them.
	named := &store.Visible{Approvers: c.Names(), ApproversIn: tenant}
	ids, err := b.store.Find(ctx, store.Filter{Visible: named, Limit: 1})
	if err == nil && (len(ids) == 0 || tenant == "") {
		err = refusal
	}
	return named, err
}

const maxLabelFilters = 8

func readFilter(c *auth.Caller, params wire.ListRequestsParams, now time.Time) (filter store.Filter, err error) {
	for text := range strings.FieldsFuncSeq(strings.Join(params.State, ","), func(c rune) bool { return c == ',' }) {
		state, err := readState("state", text)
		if err != nil {
			return filter, err
		}
		if !slices.Contains(filter.States, state) {
			filter.States = append(filter.States, state)
		}
	}
	var m mistakes
	if params.Kind != "" {
		m.kind(wire.Kind(params.Kind))
	}
	m.when(params.Awaiting != "" && params.Awaiting != "me", "awaiting", "must be me")
	m.when(len(params.Label) > maxLabelFilters, "label", "is given more than 8 times; keep fewer")
	m.when(slices.ContainsFunc(params.Label, func(label string) bool { return !strings.Contains(label, "=") }), "label", "must be key=value")
	if err := m.err(); err != nil {
		return filter, err
	}
	filter.Kind, filter.Labels, filter.Undecided = capacity.Kind(params.Kind), params.Label, params.Awaiting != ""
	if params.StuckFor != "" {
		stuck, err := capacity.ParseDuration(params.StuckFor)
		if err != nil {
			return filter, capacity.Invalidf("stuckFor", "%.200v", err)
		}
		if filter.InStateBefore = now.Add(-stuck); filter.States == nil {
			filter.States = slices.DeleteFunc(store.UnfinishedStates(), capacity.State.Running)
		}
	}
	if filter.Owner = c.Subject; params.Owner != "me" {
		filter.Owner, err = readOwner(params.Owner, "")
	}
	return filter, err
}
