package store_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

func TestAWatchFiresOnlyForTheStatesThatItWants(t *testing.T) {
	f := open(t)
	ctx, stopStore := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	defer running.Wait()
	defer stopStore()

	all, stopAll := f.Watch("req-1")
	defer stopAll()
	// The feed begins by firing every watch once.
	<-all
	watches := map[capacity.State]<-chan struct{}{}
	for _, wanted := range capacity.States() {
		fired, stop := f.WatchStates(func(state capacity.State) bool { return state == wanted }, "req-1")
		defer stop()
		watches[wanted] = fired
	}
	for _, state := range capacity.States() {
		f.check(f.Do(ctx, 0, func(tx *store.Tx) error {
			tx.Audit(capacity.Event{Type: capacity.EventEntering(state), Tenant: "vision", RequestID: "req-1", State: state})
			return nil
		}))
		for _, fired := range []<-chan struct{}{all, watches[state]} {
			select {
			case <-fired:
			case <-time.After(time.Minute):
				t.Fatalf("an event in %s did not fire a watch that wants it", state)
			}
		}
		for wanted, fired := range watches {
			if len(fired) > 0 {
				t.Fatalf("an event in %s fired the watch for %s", state, wanted)
			}
		}
	}
}
