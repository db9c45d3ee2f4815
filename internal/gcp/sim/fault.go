package sim

import (
	"slices"
	"time"
)

// Effect is what a fault does to a call.
type Effect string

// The effects. Where there is no answer, the connection breaks, or the caller gets Fault.Error if that is set.
const (
	// Refuse answers with Error, by default a 503, and changes nothing.
	Refuse Effect = "refuse"
	// LoseAnswer carries the call out and gives no answer.
	LoseAnswer Effect = "loseAnswer"
	// ApplyLate gives no answer, and carries the call out after Delay or, without one, at Release.
	ApplyLate Effect = "applyLate"
	// FailOperation accepts a mutation and ends its operation with Error: by default a
	// stockout for a create, and an internal error for the rest.
	FailOperation Effect = "failOperation"
	// Hang keeps the caller waiting until it gives up, or until ClearFaults or SetProject, and changes nothing.
	Hang Effect = "hang"
	// OmitFromList leaves the resource called Name, or all, out of a page of a list.
	OmitFromList Effect = "omitFromList"
)

// Always is the Fault.Times of a fault that lasts until ClearFaults.
const Always = -1

// Fault is something that goes wrong with calls. Empty Kind, Verb, Project, Location and Name match any.
type Fault struct {
	Kind     Kind   `json:"kind,omitempty"`
	Verb     Verb   `json:"verb,omitempty"`
	Project  string `json:"project,omitempty"`
	Location string `json:"location,omitempty"`
	Name     string `json:"name,omitempty"`
	Times    int    `json:"times,omitempty"` // how many calls it hits; 0 is one

	Effect Effect        `json:"effect"`
	Error  *Error        `json:"error,omitempty"`
	Delay  time.Duration `json:"-"`               // for ApplyLate, on the simulator's clock
	Leave  bool          `json:"leave,omitempty"` // FailOperation leaves the resource dead; a new cluster is always left
}

func (f *Fault) matches(c *call) bool {
	switch {
	case f.Effect == OmitFromList && c.Verb != List,
		(f.Effect == FailOperation || f.Effect == ApplyLate) && !c.Verb.Mutates():
		return false
	}
	return (f.Kind == "" || f.Kind == c.Kind) && (f.Verb == "" || f.Verb == c.Verb) &&
		(f.Project == "" || f.Project == c.Project) && (f.Location == "" || f.Location == c.Location) &&
		(f.Name == "" || f.Name == c.Name || f.Effect == OmitFromList)
}

// Inject adds a fault. A call suffers the oldest one that matches it.
func (s *Simulator) Inject(f Fault) {
	s.lock()
	defer s.unlock()
	if f.Times == 0 {
		f.Times = 1
	}
	s.faults = append(s.faults, &f)
}

// SetHook has pick choose a fault, or nil, for each call that no injected fault hit.
// It runs before the call is carried out, on the call's goroutine, and may use the simulator.
func (s *Simulator) SetHook(pick func(Call) *Fault) {
	s.lock()
	defer s.unlock()
	s.hook = pick
}

// ClearFaults removes the injected faults and breaks off hanging calls. Late calls stay.
func (s *Simulator) ClearFaults() {
	s.lock()
	defer s.unlock()
	s.faults = nil
	s.breakHangingCalls()
}

func (s *Simulator) breakHangingCalls() {
	close(s.unhang)
	s.unhang = make(chan struct{})
}

func (s *Simulator) matchFaults(c *call) {
	s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool {
		if c.fault.Effect == "" && f.matches(c) {
			c.suffer(*f)
			if f.Times > 0 {
				f.Times--
			}
		}
		return f.Times == 0
	})
}

func (c *call) suffer(f Fault) {
	if f.Effect == OmitFromList {
		c.omitted = append(c.omitted, f)
	} else {
		c.fault = f
	}
}

// lateCall is a call that is still on its way to Google.
type lateCall struct {
	*call
	due time.Time
}

func (s *Simulator) hold(c *call) {
	s.lock()
	defer s.unlock()
	due := s.now.Add(c.fault.Delay)
	if c.fault.Delay == 0 {
		due = s.now.AddDate(1000, 0, 0)
	}
	s.late = append(s.late, lateCall{c, due})
	slices.SortStableFunc(s.late, func(a, b lateCall) int { return a.due.Compare(b.due) })
}

func (s *Simulator) applyLate() {
	c := s.late[0].call
	s.late = slices.Delete(s.late, 0, 1)
	s.execute(c)
}

// Release carries out every late call now, and returns how many there were.
func (s *Simulator) Release() int {
	s.lock()
	defer s.unlock()
	n := len(s.late)
	for range n {
		s.applyLate()
	}
	return n
}
