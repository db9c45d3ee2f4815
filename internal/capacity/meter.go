package capacity

import (
	"slices"
	"time"
)

// Span is a stretch of time for which an attempt had a footprint ready.
type Span struct {
	Footprint Footprint `json:"footprint"`
	Location  string    `json:"location"`
	From      time.Time `json:"from"`
	To        time.Time `json:"to,omitzero"`
}

// billable is what Google charges the attempt for now: nothing before it is
// ready or while it is stopped, and growth only once it is confirmed.
func (a *Attempt) billable() Footprint {
	switch {
	case !a.IsOpen() || a.ReadyAt.IsZero() || a.Cloud.Phase == PhaseStopped || a.Cloud.Phase == PhaseAbsent:
		return nil
	case a.Confirmed != nil:
		return a.Confirmed.Footprint
	}
	return a.Held
}

// meter ends and begins spans wherever what is billable has changed.
func (r *Request) meter(now time.Time) {
	for _, a := range r.Attempts {
		billable := a.billable()
		if a.Meter != nil && !slices.Equal(a.Meter.Footprint, billable) {
			r.endSpan(a, now)
		}
		if a.Meter == nil && len(billable) > 0 {
			a.Meter = &Span{Footprint: billable, Location: a.Location, From: now}
		}
	}
}

func (r *Request) endSpan(a *Attempt, now time.Time) {
	span := *a.Meter
	a.Meter = nil
	if span.To = now; now.After(span.From) {
		r.spans = append(r.spans, span)
	}
}

// CutSpans ends the running spans and begins them anew, so that the time so
// far is recorded at the prices that held for it.
func (r *Request) CutSpans(now time.Time) {
	for _, a := range r.Attempts {
		if a.Meter != nil {
			r.endSpan(a, now)
		}
	}
	r.meter(now)
}

// RunningSpans returns the spans that have not ended, up to now.
func (r *Request) RunningSpans(now time.Time) []Span {
	var spans []Span
	for _, a := range r.Attempts {
		if a.Meter != nil && now.After(a.Meter.From) {
			span := *a.Meter
			span.To = now
			spans = append(spans, span)
		}
	}
	return spans
}
