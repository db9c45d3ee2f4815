package faults

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/capacity"
)

var (
	seed     = flag.Uint64("seed", 0, "play only this world in TestRandomWorldsKeepThePromises; start from it in TestSoak")
	soak     = flag.Int("soak", 0, "how many requests TestSoak puts through")
	soakTime = flag.Duration("soak-time", 0, "end TestSoak after this long, even if it is short of its requests")
)

const (
	requestsPerWorld = 40
	quickWorlds      = 12
)

// tally counts what became of many worlds.
type tally struct {
	mu                                             sync.Mutex
	worlds, requests, delivered, reclaimed, faults int
	endings                                        map[capacity.Reason]int
	breaches                                       map[breach]int
}

func newTally() *tally {
	return &tally{endings: map[capacity.Reason]int{}, breaches: map[breach]int{}}
}

// play plays one world. A broken promise fails the test and ends only that world.
func (s *tally) play(t *testing.T, g *rig, seed uint64) *chaos {
	c := newChaos(t, g, seed)
	c.stop = func(b breach) {
		t.Errorf("repeat it with: go test ./test/faults -run TestRandomWorlds -seed %d", seed)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.breaches[b]++
		runtime.Goexit()
	}
	var playing sync.WaitGroup
	playing.Go(func() { c.play(requestsPerWorld) })
	playing.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.worlds, s.requests, s.faults = s.worlds+1, s.requests+len(c.ended), s.faults+c.faults
	for _, r := range c.ended {
		if r == nil {
			continue
		}
		s.endings[r.Reason]++
		if slices.ContainsFunc(r.Attempts, func(a *capacity.Attempt) bool { return !a.ReadyAt.IsZero() }) {
			s.delivered++
		}
		if slices.ContainsFunc(r.Attempts, func(a *capacity.Attempt) bool { return a.Outcome == capacity.ReasonReclaimed }) {
			s.reclaimed++
		}
	}
	return c
}

func (s *tally) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := fmt.Sprintf("%d requests in %d worlds, %d delivered, %d reclaimed, %d faults", s.requests, s.worlds, s.delivered, s.reclaimed, s.faults)
	for _, b := range []breach{lost, doubled, leaked, touched, overspent, otherwise} {
		text += fmt.Sprintf("; %d %s", s.breaches[b], b)
	}
	return fmt.Sprint(text, "; endings: ", s.endings)
}

func TestRandomWorldsKeepThePromises(t *testing.T) {
	t.Parallel()
	g, counts := newRig(t), newTally()
	if *seed != 0 {
		counts.play(t, g, *seed)
		return
	}
	for seed := range uint64(quickWorlds) {
		counts.play(t, g, seed+1)
	}
	t.Log(counts)
	if counts.delivered < counts.requests/3 || counts.faults < counts.requests/3 || counts.reclaimed == 0 {
		t.Error("the worlds were too barren, or too calm, to prove anything")
	}
}

func TestASeedRepeatsItsWorld(t *testing.T) {
	t.Parallel()
	const seed = 1001
	g, counts := newRig(t), newTally()
	first := counts.play(t, g, seed).story()
	if diff := cmp.Diff(first, counts.play(t, g, seed).story()); diff != "" {
		t.Error(diff)
	}
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("pass -soak with a number of requests")
	}
	counts, began := newTally(), time.Now()
	var started atomic.Uint64
	var players sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		g := newRig(t)
		players.Go(func() {
			for *soakTime == 0 || time.Since(began) < *soakTime {
				n := started.Add(1)
				if (int(n)-1)*requestsPerWorld >= *soak {
					return
				}
				if counts.play(t, g, max(*seed, 1)+n-1); n%100 == 0 {
					t.Log(time.Since(began).Round(time.Second), counts)
				}
			}
		})
	}
	players.Wait()
	t.Log(time.Since(began).Round(time.Second), counts)
}
