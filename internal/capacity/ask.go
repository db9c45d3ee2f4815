package capacity

import (
	"bytes"
	"encoding/json"
	"time"
)

// Strategy says how a request uses its locations and alternatives.
type Strategy string

// The strategies.
const (
	Ordered Strategy = "ordered"
	Race    Strategy = "race"
)

// OnLoss says what follows a preemption, a reclaim or an outside deletion.
type OnLoss string

// The answers to a loss.
const (
	ReleaseOnLoss OnLoss = "release"
	RequeueOnLoss OnLoss = "requeue"
)

// DefaultWaitTimeout is how long a request may take to become ready.
const DefaultWaitTimeout = 7 * 24 * time.Hour

// Ask is the part of a request that its author writes, checked and with its
// defaults filled in. It is replaced as a whole and never changed in place.
type Ask struct {
	// Options starts with the request's own spec; its alternatives follow.
	Options       []Option          `json:"options"`
	Strategy      Strategy          `json:"strategy"`
	Duration      time.Duration     `json:"duration,omitempty"`
	WaitTimeout   time.Duration     `json:"waitTimeout"`
	EndBy         time.Time         `json:"endBy,omitzero"`
	StartAt       time.Time         `json:"startAt,omitzero"`
	Priority      int               `json:"priority,omitempty"`
	Reclaimable   bool              `json:"reclaimable,omitempty"`
	OnLoss        OnLoss            `json:"onLoss"`
	Owner         string            `json:"owner"`
	Protected     bool              `json:"protected,omitempty"`
	SSHKeys       []string          `json:"sshKeys,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Justification string            `json:"justification,omitempty"`
	Template      string            `json:"template,omitempty"`
}

// Option is one spec that would do, and where it may be made.
type Option struct {
	// Spec is canonical JSON, without name, project, location or marker.
	Spec json.RawMessage `json:"spec"`
	// Locations are as the author wrote them; Places are the zones or regions
	// that they stand for, best first.
	Locations []string  `json:"locations"`
	Places    []string  `json:"places"`
	Footprint Footprint `json:"footprint"`
	// References are the resources that the size stands in. They are read
	// again before each attempt.
	References []Reference `json:"references,omitempty"`
	// CreateTimeout bounds the time that Google may spend making it, apart
	// from any time in Google's queue; 0 leaves that to the wait timeout.
	CreateTimeout time.Duration `json:"createTimeout,omitempty"`
}

// Candidate is one option in one location.
type Candidate struct {
	Option   int    `json:"option"`
	Location string `json:"location"`
}

// Candidates lists every option in every one of its places, best first.
func (a *Ask) Candidates() []Candidate {
	var all []Candidate
	for i, option := range a.Options {
		for _, place := range option.Places {
			all = append(all, Candidate{Option: i, Location: place})
		}
	}
	return all
}

// Largest is the smallest footprint that covers every option.
func (a *Ask) Largest() Footprint {
	var largest Footprint
	for _, option := range a.Options {
		largest = largest.Max(option.Footprint)
	}
	return largest
}

// Equal reports whether both ask for the same. Where the globs lead and what
// the references hold can move without the author, so they are left out.
func (a *Ask) Equal(other *Ask) bool { return bytes.Equal(a.written(), other.written()) }

func (a *Ask) written() []byte {
	written := *a
	written.EndBy, written.StartAt = a.EndBy.UTC(), a.StartAt.UTC()
	written.Options = make([]Option, len(a.Options))
	for i, option := range a.Options {
		written.Options[i] = Option{Spec: option.Spec, Locations: option.Locations}
	}
	text, _ := json.Marshal(written)
	return text
}

// sameSpec compares canonical specs, whichever way their text was escaped.
func sameSpec(a, b json.RawMessage) bool {
	left, _ := json.Marshal(a)
	right, _ := json.Marshal(b)
	return bytes.Equal(left, right)
}
