package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/capacity"
)

// Topic is a kind of work that a commit can leave for a loop.
type Topic uint32

// The topics. Each has one loop in a replica that awaits it.
const (
	Admissions Topic = 1 << iota
	Steps
	Events
	Webhooks
	// Room comes with Admissions when quota was freed, and not only asked for.
	Room
)

// PollInterval is the longest that a loop waits without a hint. Hints between
// replicas go by NOTIFY, which can be lost, and which PgBouncer does not pass on.
const PollInterval = time.Second

const notifyGap = 25 * time.Millisecond

type hints struct {
	self    string
	signals map[Topic]chan struct{}
	unsent  atomic.Uint32
	send    chan struct{}
}

func (h *hints) init() {
	h.self, h.send = capacity.NewID("replica"), make(chan struct{}, 1)
	h.signals = map[Topic]chan struct{}{}
	for _, topic := range []Topic{Admissions, Steps, Events, Webhooks, Room} {
		h.signals[topic] = make(chan struct{}, 1)
	}
}

func (h *hints) raise(topics Topic, tellOthers bool) {
	for topic, signal := range h.signals {
		if topics&topic != 0 {
			poke(signal)
		}
	}
	if tellOthers && topics != 0 {
		h.unsent.Or(uint32(topics))
		poke(h.send)
	}
}

func poke(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Hint wakes this replica's loop for the topic.
func (s *Store) Hint(topic Topic) { s.hints.raise(topic, false) }

// Await returns after a hint on the topic or after the time, whichever is
// first. It is false once ctx has ended.
func (s *Store) Await(ctx context.Context, topic Topic, atMost time.Duration) bool {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s.hints.signals[topic]:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// notify sends the hints of many commits as one, after them: a NOTIFY inside a
// transaction would make all commits take turns.
func (s *Store) notify(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.hints.send:
		}
		// Polling makes up for a hint that is lost.
		_ = s.q.Notify(ctx, fmt.Sprint(s.hints.self, " ", s.hints.unsent.Swap(0)))
		time.Sleep(notifyGap)
	}
}

func (s *Store) listen(ctx context.Context) {
	for {
		err := s.listenOnce(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(PollInterval):
			s.options.Log.DebugContext(ctx, "listening for hints again", "error", err)
		}
	}
}

func (s *Store) listenOnce(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "LISTEN berth"); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		var sender string
		var topics Topic
		if _, err := fmt.Sscan(notification.Payload, &sender, &topics); err == nil && sender != s.hints.self {
			s.hints.raise(topics, false)
		}
	}
}
