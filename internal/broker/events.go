package broker

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// AfterNow starts a feed after all that has happened so far.
const AfterNow = "now"

// Feed names some events and a place among them.
type Feed struct {
	// Tenant may be AllTenants: the caller's tenants, or for an admin all and the platform.
	Tenant string
	// Ref narrows the feed to one request.
	Ref string
	// After is the id of an event, or AfterNow. The feed starts with the oldest if it is empty.
	After string
	// LastEventID replaces After, as a stream that resumes needs.
	LastEventID string
}

// Events returns one page of a feed, oldest first.
func (b *Broker) Events(ctx context.Context, c *auth.Caller, feed Feed, page Page) (list wire.EventList, err error) {
	filter, err := b.visibleEvents(ctx, c, feed)
	if err != nil {
		return list, err
	}
	size, after, err := page.open()
	if err != nil {
		return list, err
	}
	if filter.After, filter.Through, err = b.span(ctx, feed); err != nil {
		return list, err
	}
	if page.Token != "" {
		if filter.After, err = strconv.ParseInt(after, 10, 64); err != nil {
			return list, errPageToken
		}
	}
	filter.Limit = int32(size) + 1
	events, err := b.store.Events(ctx, filter)
	list.Items, list.NextPageToken = cutPage(each(events, eventForm), size, func(e wire.Event) string { return e.ID })
	return list, err
}

// RecentEvents returns one page of a whole feed, newest first, for people to
// read. It does not wait for commits under way, so it is no way to follow a feed.
func (b *Broker) RecentEvents(ctx context.Context, c *auth.Caller, feed Feed, page Page) (list wire.EventList, err error) {
	filter, err := b.visibleEvents(ctx, c, feed)
	if err != nil {
		return list, err
	}
	size, before, err := page.openNewestFirst()
	if err != nil {
		return list, err
	}
	filter.Through, filter.Limit = before-1, int32(size)+1
	events, err := b.store.RecentEvents(ctx, filter)
	list.Items, list.NextPageToken = cutPage(each(events, eventForm), size, func(e wire.Event) string { return e.ID })
	return list, err
}

func (b *Broker) visibleEvents(ctx context.Context, c *auth.Caller, feed Feed) (store.EventFilter, error) {
	switch {
	case feed.Ref != "":
		r, err := visibleRequest(ctx, b.store, c, feed.Tenant, feed.Ref)
		if err != nil {
			return store.EventFilter{}, err
		}
		return store.EventFilter{RequestID: r.ID}, nil
	case feed.Tenant == AllTenants:
		return store.EventFilter{All: c.Admin, Tenants: c.Tenants()}, nil
	}
	_, _, err := b.tenant(ctx, c, feed.Tenant)
	return store.EventFilter{Tenants: []string{feed.Tenant}}, err
}

// span returns where the feed starts, and how far it is complete.
func (b *Broker) span(ctx context.Context, feed Feed) (after, through int64, err error) {
	field, text := "after", feed.After
	if feed.LastEventID != "" {
		field, text = "Last-Event-ID", feed.LastEventID
	}
	if text != "" && text != AfterNow {
		if after, err = strconv.ParseInt(text, 10, 64); err != nil || after < 0 {
			return 0, 0, capacity.Invalidf(field, "%.100q is not an event's id; pass the id of the last one that you saw, or now", text)
		}
	}
	through, err = b.store.LastEvent(ctx)
	if text == AfterNow {
		after = through
	}
	return after, through, err
}

// Stream is a live feed. It holds no connection while it waits. Since it keeps
// nothing but an event's id, any replica can resume it with no gap or repeat.
type Stream struct {
	broker *Broker
	caller *auth.Caller
	feed   Feed
	// Every event up to after has been given, and every one up to through is committed.
	after, through int64
	keys           []string
	fired          <-chan struct{}
	unwatch        func()
}

// Follow opens a live feed, which must be closed.
func (b *Broker) Follow(ctx context.Context, c *auth.Caller, feed Feed) (*Stream, error) {
	filter, err := b.visibleEvents(ctx, c, feed)
	if err != nil {
		return nil, err
	}
	// A name may pass to a newer request while the stream lasts.
	feed.Ref = filter.RequestID
	s := &Stream{broker: b, caller: c, feed: feed, unwatch: func() {}}
	s.watch(filter)
	if s.after, s.through, err = b.span(ctx, feed); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// watch reports whether the stream now watches other events than before.
func (s *Stream) watch(filter store.EventFilter) bool {
	// The platform's events include revocations, which should end a stream at once.
	keys := append([]string{Platform, filter.RequestID}, filter.Tenants...)
	if filter.All {
		keys = []string{store.AnyEvent}
	}
	if slices.Equal(keys, s.keys) {
		return false
	}
	defer s.unwatch()
	s.keys = keys
	s.fired, s.unwatch = s.broker.store.Watch(keys...)
	return true
}

// Position is the id from which another stream would go on where this one stands.
func (s *Stream) Position() string { return strconv.FormatInt(s.after, 10) }

// Wait returns when there may be something to Read, or after the time.
func (s *Stream) Wait(ctx context.Context, atMost time.Duration) error {
	if s.after < s.through {
		return ctx.Err()
	}
	if end := s.caller.ExpiresAt; !end.IsZero() {
		atMost = min(atMost, end.Sub(s.broker.store.Now()))
	}
	select {
	case <-ctx.Done():
	case <-s.fired:
	case <-time.After(atMost):
	}
	return ctx.Err()
}

// Read returns the next events, which may be none. It fails once the caller's
// credential has ended, or the caller may no longer see the feed.
func (s *Stream) Read(ctx context.Context) ([]wire.Event, error) {
	b := s.broker
	// Taken before the roles are read, so that nothing after a revocation gets out.
	s.through = max(s.through, b.store.FollowedEvent())
	caller, err := auth.Refresh(ctx, b.store, s.caller)
	if err != nil {
		return nil, err
	}
	filter, err := b.visibleEvents(ctx, caller, s.feed)
	if err != nil {
		return nil, err
	}
	filter.After, filter.Through, filter.Limit = s.after, s.through, maxPageSize
	if s.watch(filter) {
		// What fired before the new watch began is left for the next Read.
		s.through = max(s.through, b.store.FollowedEvent())
	}
	events, err := b.store.Events(ctx, filter)
	switch {
	case err != nil:
		return nil, err
	case len(events) == maxPageSize:
		s.after = events[len(events)-1].ID
	default:
		s.after = max(s.after, filter.Through)
	}
	return each(events, eventForm), nil
}

// Close ends the stream.
func (s *Stream) Close() { s.unwatch() }

func eventForm(e capacity.Event) wire.Event {
	return wire.Event{
		ID: strconv.FormatInt(e.ID, 10), Time: e.Time, Type: string(e.Type), Actor: e.Actor, Tenant: e.Tenant,
		RequestID: e.RequestID, RequestName: e.RequestName, State: wire.State(e.State), Reason: string(e.Reason),
		Message: e.Message, Subject: e.Subject,
	}
}
