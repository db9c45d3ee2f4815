package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
)

// disagreement names a request on which Berth and Google do not agree, and says
// how. It is empty when all is at rest: every request runs or waits, each that
// runs has one resource in that state and is charged for it, and nothing else exists.
func (w *world) disagreement() (b breach, name, how string) {
	live := map[string]sim.Resource{}
	for _, r := range w.owned() {
		maker := makerOf(r)
		if _, second := live[maker.request]; second {
			return doubled, r.Name, "has two resources"
		}
		if !w.books.attempts[maker] {
			return leaked, r.Name, "is at Google without an open attempt"
		}
		live[maker.request] = r
	}
	for _, id := range slices.Sorted(maps.Keys(w.books.unfinished)) {
		e := w.books.unfinished[id]
		r, exists := live[id]
		shown := map[string]capacity.State{"ACTIVE": capacity.Active, "READY": capacity.Active, "RUNNING": capacity.Active, "STOPPED": capacity.Stopped}
		if e.state != capacity.Queued && (!exists || shown[r.State] != e.state || e.open != 1 || e.held < w.unitsOf(r)) {
			return lost, e.name, fmt.Sprintf("is %+v, and Google shows %q", *e, r.State)
		}
	}
	return "", "", ""
}

// comeToRest runs until Berth and Google agree and no late call is on its way.
func (w *world) comeToRest() {
	w.t.Helper()
	if w.runUntil(time.Hour, func() bool { b, _, _ := w.disagreement(); return b == "" && w.google.Stats().Late == 0 }) {
		return
	}
	b, name, how := w.disagreement()
	w.breakf(b, name, "after an hour without faults, %s %s\n%s", name, how, w.describe(name))
}

// drain releases each request once it runs, until all have had their turn and
// nothing is left.
func (w *world) drain() {
	w.t.Helper()
	w.onCall, w.onCommit = nil, nil
	running := func() (ids []string) {
		for _, id := range slices.Sorted(maps.Keys(w.books.unfinished)) {
			if w.books.unfinished[id].state.Running() {
				ids = append(ids, id)
			}
		}
		return ids
	}
	for w.comeToRest(); len(w.books.unfinished) > 0; w.comeToRest() {
		if !w.runUntil(time.Hour, func() bool { return len(running()) > 0 || len(w.books.unfinished) == 0 }) {
			name := w.books.unfinished[slices.Min(slices.Collect(maps.Keys(w.books.unfinished)))].name
			w.breakf(lost, name, "%s still waits in an empty pool\n%s", name, w.describe(name))
		}
		for _, id := range running() {
			r := w.stored(id)
			succeed(w.t, w.release(&request{ask{Tenant: r.Tenant, Name: r.Name}, id}))
		}
	}
	if len(w.books.totals) > 0 {
		w.breakf(leaked, "", "quota is still held: %v", w.books.totals)
	}
}

func (w *world) describe(name string) (text string) {
	for id, e := range w.books.unfinished {
		if e.name == name {
			r := w.stored(id)
			text += fmt.Sprintf("%s\n%s\n", must(json.Marshal(r.Status))(w.t), must(json.Marshal(r.Open()))(w.t))
		}
	}
	return text
}
