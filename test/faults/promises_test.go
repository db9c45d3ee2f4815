package faults

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
)

// breach is a way to break a promise.
type breach string

const (
	lost      breach = "lost"
	doubled   breach = "doubled"
	leaked    breach = "leaked"
	touched   breach = "foreign resources touched"
	overspent breach = "overspent"
	otherwise breach = "otherwise wrong"
)

// actor is who made the move that is being checked.
type actor int

const (
	byUser actor = iota
	byAdmission
	byWorker
)

// witness is what a world knows apart from Berth, against which Berth is judged.
type witness struct {
	books books
	stale atomic.Bool
	// ended has every request that was acknowledged or stored; nil until it ends.
	ended map[string]*capacity.Request
	// foreign has the incarnations that Berth must leave alone.
	foreign  map[sim.Key]string
	detached map[attemptKey]bool
	// excuses has the reasons for which a request of each name may end.
	excuses map[string][]capacity.Reason
	// inFlight is when the last late call for a resource lands. A create that is
	// later than Berth was told to expect is tooLate.
	inFlight map[sim.Key]time.Time
	tooLate  map[sim.Key]bool
	// resized has what was resized outside, which only the next watch can charge.
	resized map[sim.Key]bool
	units   map[*byte]int64
	changes []sim.Mutation
}

func newWitness() witness {
	return witness{
		ended: map[string]*capacity.Request{}, foreign: map[sim.Key]string{}, detached: map[attemptKey]bool{},
		excuses: map[string][]capacity.Reason{}, inFlight: map[sim.Key]time.Time{}, tooLate: map[sim.Key]bool{},
		resized: map[sim.Key]bool{}, units: map[*byte]int64{},
	}
}

func (w *world) acknowledged(id string) {
	if _, known := w.ended[id]; !known {
		w.ended[id] = nil
	}
}

func (w *world) excuse(name string, reasons ...capacity.Reason) {
	w.excuses[name] = append(w.excuses[name], reasons...)
}

func (w *world) excuseAsk(a ask) {
	if a.Duration != "" || !a.EndBy.IsZero() {
		w.excuse(a.Name, capacity.ReasonExpired)
	}
	if a.WaitTimeout != "" {
		w.excuse(a.Name, capacity.ReasonWaitTimeout)
	}
	if a.Reclaimable {
		w.excuse(a.Name, capacity.ReasonReclaimed)
	}
}

func (w *world) witnessFault(c sim.Call, f *sim.Fault) {
	w.excuse(c.Name, capacity.ReasonCloudError, capacity.ReasonCloudRefused)
	if w.stepping != nil && c.Kind == sim.NodeTemplate {
		// A group's template is read again before each attempt.
		w.excuse(w.stepping.Name, capacity.ReasonCloudRefused)
	}
	if f.Effect != sim.ApplyLate {
		return
	}
	if lands := w.now().Add(f.Delay); lands.After(w.inFlight[c.Key]) {
		w.inFlight[c.Key] = lands
	}
	if f.Delay == 0 || f.Delay >= timing.Settle {
		w.arrivesTooLate(c.Key)
	}
}

func (w *world) arrivesTooLate(key sim.Key) {
	w.tooLate[key] = true
	w.excuse(key.Name, capacity.ReasonNameTaken)
}

// breakf reports a broken promise with the story of that name, and ends the world.
func (w *world) breakf(b breach, name, format string, args ...any) {
	w.t.Helper()
	story := slices.DeleteFunc(slices.Clone(w.diary), func(line string) bool {
		return name != "" && !strings.Contains(line, " "+name+" ") && !strings.Contains(line, " "+name+":")
	})
	w.t.Errorf("%s: %s\n%s", b, fmt.Sprintf(format, args...), strings.Join(story[max(0, len(story)-60):], "\n"))
	w.stop(b)
}

// check holds the database and Google against the promises.
func (w *world) check(by actor) {
	w.t.Helper()
	if w.stale.Swap(false) {
		before := w.books
		w.books = w.readBooks()
		w.checkRequests()
		w.checkQuota(before, by)
	}
	w.checkMutations()
	w.checkResources()
}

func (w *world) checkRequests() {
	for id, e := range w.books.unfinished {
		w.acknowledged(id)
		switch holding := e.state != capacity.Queued && e.state != capacity.PendingApproval; {
		case e.state == "":
			w.breakf(leaked, w.stored(id).Name, "%s has ended, and still has a hold, an open attempt or a place in a queue: %+v", id, *e)
		case w.ended[id] != nil:
			w.breakf(otherwise, e.name, "%s had ended, and is now %s", e.name, e.state)
		case !e.steps || e.state == capacity.Queued && !e.waiting:
			w.breakf(lost, e.name, "nothing will ever look at %s: %+v", id, *e)
		case holding != (e.open > 0) || !holding && e.held > 0:
			w.breakf(otherwise, e.name, "the state of %s does not fit what it holds: %+v", e.name, *e)
		}
	}
	for id, ended := range w.ended {
		if ended != nil || w.books.unfinished[id] != nil {
			continue
		}
		r, err := w.api.Request(w.ctx, id)
		if err != nil {
			w.breakf(lost, "", "%s was acknowledged: %v", id, err)
		}
		if w.ended[id] = r; !slices.Contains(w.excuses[r.Name], r.Reason) {
			w.breakf(lost, r.Name, "%s ended %s %s, which nobody brought about: %s", r.Name, r.State, r.Reason, r.Message)
		}
		for _, a := range r.Attempts {
			w.detached[attemptKey{id, a.Number}] = a.Outcome == capacity.ReasonDetached
			if a.Outcome == capacity.ReasonReclaimed && !r.Ask.Reclaimable {
				w.breakf(lost, r.Name, "%s was taken back, and is not reclaimable", r.Name)
			}
		}
	}
}

func (w *world) checkQuota(before books, by actor) {
	if !maps.Equal(w.books.held, w.books.totals) {
		w.breakf(overspent, "", "the holds add up to %v, and the totals say %v", w.books.held, w.books.totals)
	}
	if by == byWorker && len(w.resized) > 0 {
		return
	}
	for key, usage := range w.books.totals {
		pool := w.pools.Get(key.pool)
		if usage.Used > before.totals[key].Used && (usage.Used > pool.Shares[key.tenant].Limit || w.books.used(key.pool) > pool.Capacity) {
			w.breakf(overspent, "", "the totals rose from %v to %v", before.totals, w.books.totals)
		}
	}
}

func (w *world) checkMutations() {
	mutations := w.google.Mutations()
	if len(mutations) == 0 {
		return
	}
	w.google.ResetStats()
	w.changes = append(w.changes, mutations...)
	for _, m := range mutations {
		if m.Verb != sim.Create && !m.Replayed && m.Incarnation != "" && m.Incarnation == w.foreign[m.Key] {
			w.breakf(touched, m.Name, "Berth asked to %s %s in %s, which is not its own", m.Verb, m.Name, m.Location)
		}
	}
}

var markerText = regexp.MustCompile(`berth-attempt=(\d+) berth-request=(\S+)$`)

// makerOf reads a resource's marker without Berth's help.
func makerOf(r sim.Resource) attemptKey {
	id, attempt := r.Labels["berth-request"], r.Labels["berth-attempt"]
	if found := markerText.FindStringSubmatch(r.Description); found != nil {
		id, attempt = found[2], found[1]
	}
	number, _ := strconv.Atoi(attempt)
	return attemptKey{id, number}
}

// owned returns the resources that Berth has made and must answer for.
func (w *world) owned() []sim.Resource {
	return slices.DeleteFunc(w.google.Resources(), func(r sim.Resource) bool {
		if w.detached[makerOf(r)] {
			w.foreign[r.Key] = r.Incarnation
		}
		return w.foreign[r.Key] == r.Incarnation
	})
}

func (w *world) checkResources() {
	live := map[string]int{}
	for _, r := range w.owned() {
		maker := makerOf(r)
		open, recorded := w.books.attempts[maker]
		e := w.books.unfinished[maker.request]
		switch {
		case recorded && !open && w.tooLate[r.Key]:
			continue
		case !open:
			w.breakf(leaked, r.Name, "%s is %s in %s, and its attempt %d is not open", r.Name, r.State, r.Location, maker.number)
		case e.held < w.unitsOf(r) && (e.held == 0 || !w.resized[r.Key]):
			w.breakf(overspent, r.Name, "%s takes %d units and is charged %d", r.Name, w.unitsOf(r), e.held)
		}
		if live[maker.request]++; live[maker.request] == 2 && w.stored(maker.request).Ask.Strategy != capacity.Race {
			w.breakf(doubled, r.Name, "%s has two resources at Google", r.Name)
		}
	}
}

func (w *world) unitsOf(r sim.Resource) int64 {
	units, known := w.units[&r.JSON[0]]
	if !known {
		_, units = sizeOf(r)
		w.units[&r.JSON[0]] = units
	}
	return units
}
