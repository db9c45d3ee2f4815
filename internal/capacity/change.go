package capacity

import (
	"slices"
	"strings"
	"time"
)

// Change is a new revision of a request.
type Change struct {
	Ask       *Ask          `json:"ask"`
	Extension time.Duration `json:"extension,omitempty"`
	// Fields are the fields of the spec that must change at Google.
	Fields   []string `json:"fields,omitempty"`
	Approval Approval `json:"approval,omitzero"`
	Judged   Judged   `json:"judged"`

	// State is PENDING_APPROVAL or QUEUED while the change waits.
	State    State     `json:"state"`
	QueuedAt time.Time `json:"queuedAt,omitzero"`
	Promised bool      `json:"promised,omitempty"`
}

// Editable returns WRONG_STATE for a request that can no longer be changed.
func (r *Request) Editable() error {
	switch {
	case r.State.Final() || r.State == Releasing:
		return Errorf(WrongState, "%s is %s and can no longer be changed; submit a new request.", r.Name, r.State)
	case !r.ReclaimAt.IsZero():
		return Errorf(WrongState, "%s is being reclaimed and can no longer be changed; submit a new request.", r.Name)
	}
	return nil
}

// Edit makes a new revision, which voids the approvals given so far and
// replaces any pending change. A request that holds nothing takes it at once.
// One that is running goes on as it is until approval and quota allow.
func (r *Request) Edit(by Cause, change Change, authors []string) error {
	if err := r.Editable(); err != nil {
		return err
	}
	r.Revision++
	r.Authors = union(r.Authors, authors...)
	if change.Extension > r.Extension {
		r.emit(by, EventExtended, by.Actor+" asked for "+FormatDuration(change.Extension-r.Extension)+" more.")
	} else {
		r.emit(by, EventEdited, "Edited by "+by.Actor+".")
	}
	if len(r.Open()) > 0 {
		r.Pending = &change
		r.advanceChange(by)
		return nil
	}
	if !r.Ask.Largest().Covers(change.Ask.Largest()) {
		// A place in the queue is not passed on to a larger request.
		r.QueuedAt = time.Time{}
	}
	r.adopt(&change)
	r.Promised, r.Setbacks = nil, nil
	again := r.State == PendingApproval
	r.awaitApproval(by)
	if again && r.State == PendingApproval {
		r.emit(by, EventEntering(PendingApproval), r.Message)
	}
	return nil
}

// Assign changes the owner and can lift protection, neither of which asks
// anything of policy or quota.
func (r *Request) Assign(by Cause, owner string, unprotect bool) {
	assign := func(old *Ask) *Ask {
		ask := *old
		ask.Owner, ask.Protected = owner, ask.Protected && !unprotect
		return &ask
	}
	message := "Handed from " + r.Ask.Owner + " to " + owner + "."
	if unprotect {
		message = "No longer protected; its owner is " + owner + "."
	}
	if approval := r.Undecided(); approval != nil {
		// Approvers are not asked about what no longer depends on them.
		approval.Changes = slices.DeleteFunc(slices.Clone(approval.Changes), func(d Difference) bool {
			return d.Field == "protected" && unprotect || d.Field == "owner" && d.To != owner
		})
	}
	if unprotect && r.State == Releasing {
		r.Message = r.Exit.Message
	}
	r.Ask = assign(r.Ask)
	if r.Pending != nil {
		r.Pending.Ask = assign(r.Pending.Ask)
	}
	r.emit(by, EventEdited, message)
}

// Withdraw drops the pending change, if there is one. The note ends the event's message.
func (r *Request) Withdraw(by Cause, note string) {
	if r.Pending != nil {
		r.dropChange(by, strings.TrimSpace("Withdrawn by "+by.Actor+". "+note))
	}
}

func (r *Request) dropChange(by Cause, why string) {
	r.Pending = nil
	r.emit(by, EventChangeDropped, why)
}

// advanceChange takes the pending change as far as it can go without quota.
func (r *Request) advanceChange(by Cause) {
	change := r.Pending
	if change == nil {
		return
	}
	was := change.State
	switch {
	case len(change.Approval.Missing()) > 0:
		if change.State = PendingApproval; was != change.State {
			r.emit(by, EventChangePending, change.Approval.Summary())
		}
	case r.needsQuota(change):
		// More time needs no more quota, and the request could expire while it waits.
		if change.Extension > r.Extension {
			r.Extension, r.Warned = change.Extension, false
		}
		if change.State = Queued; was != change.State {
			change.QueuedAt = by.At
			r.emit(by, EventChangeQueued, "The change waits for quota; the request goes on as it is.")
		}
	default:
		r.applyChange(by)
	}
}

func (r *Request) needsQuota(change *Change) bool {
	if len(r.Open()) > 0 && r.Ask.Reclaimable && !change.Ask.Reclaimable {
		return true
	}
	return slices.ContainsFunc(r.wanted(), func(a *Attempt) bool {
		return !a.Held.Covers(change.Ask.Options[a.Option].Footprint)
	})
}

// ChangeAsWaiter is what the change asks of admission. The request must hold quota.
func (r *Request) ChangeAsWaiter(pools Pools, change *Change) Waiter {
	holder, _ := r.Holder(pools)
	total := Demand{}
	total.cover(holder.Demand)
	for _, a := range r.wanted() {
		demand, unmatched := pools.Demand(a.Held.Max(change.Ask.Options[a.Option].Footprint), r.Project, a.Location)
		if !a.Held.Covers(unmatched) {
			total = nil
			break
		}
		total.cover(demand)
	}
	return Waiter{
		ID: r.ID, Tenant: r.Tenant, Priority: change.Ask.Priority, QueuedAt: change.QueuedAt, Choices: []Demand{total},
		Reclaimable: change.Ask.Reclaimable, EndBy: r.expiresAt(change.Ask, change.Extension), Promised: change.Promised,
		Parked: holder.Leaving, Held: holder.Demand, HeldReclaimable: holder.Reclaimable,
	}
}

func (r *Request) adopt(change *Change) {
	r.Ask, r.Extension, r.Approval, r.Judged = change.Ask, change.Extension, change.Approval, change.Judged
	r.Pending, r.Warned = nil, false
}

func (r *Request) applyChange(by Cause) {
	change := r.Pending
	r.adopt(change)
	for _, a := range r.wanted() {
		option := r.Ask.Options[a.Option]
		if len(change.Fields) == 0 || sameSpec(a.Spec, option.Spec) {
			continue
		}
		if a.Confirmed == nil {
			a.Confirmed = &Shape{Spec: a.Spec, Footprint: a.Footprint}
		}
		a.Spec, a.Footprint, a.Held = option.Spec, option.Footprint, a.Held.Max(option.Footprint)
		a.Changing = union(a.Changing, change.Fields...)
		a.RetryAt, a.Failures, a.BusySince = time.Time{}, 0, by.At
	}
	if !r.Applying() {
		r.emit(by, EventChangeApplied, "The change is in effect.")
	}
}

// Applying reports whether an admitted change has yet to be made at Google.
func (r *Request) Applying() bool {
	return slices.ContainsFunc(r.wanted(), func(a *Attempt) bool { return a.Confirmed != nil })
}

// Converged notes that Google shows the attempt's resource with that spec.
// The quota of a shrink is freed by the audit that follows.
func (r *Request) Converged(by Cause, number int, spec []byte) {
	a := r.Attempt(number)
	if !a.Wanted() || !sameSpec(a.Spec, spec) {
		return
	}
	if a.Confirmed != nil {
		r.emit(by, EventChangeApplied, "Google has made the change.")
	}
	a.Confirmed, a.Audited = nil, ""
	a.recover()
	if by.At.Before(a.SettlesAt) {
		// An unanswered call may yet undo it, so it is compared once more.
		a.RetryAt = a.SettlesAt
	} else {
		a.Changing = nil
	}
	r.describeRunning(by, a)
}

// revertChange goes back to the last spec that Google confirmed. The fields
// stay marked, so that the worker undoes any part that was made.
func (r *Request) revertChange(by Cause, a *Attempt, failure *Failure) {
	message := "Google refused the change, which was dropped: " + failure.Message
	r.warn(message)
	r.emit(by, EventChangeDropped, message)
	if a.Confirmed == nil {
		a.Changing, a.Audited = nil, ""
		return
	}
	ask := *r.Ask
	ask.Options = slices.Clone(ask.Options)
	ask.Options[a.Option].Spec, ask.Options[a.Option].Footprint = a.Confirmed.Spec, a.Confirmed.Footprint
	r.Ask, a.Spec, a.Footprint, a.Confirmed = &ask, a.Confirmed.Spec, a.Confirmed.Footprint, nil
	if r.Pending != nil {
		r.dropChange(by, "It was built on a change that Google refused; ask for it again.")
	}
}

const maxWarnings = 20

func (r *Request) warn(message string) {
	if !slices.Contains(r.Warnings, message) {
		r.Warnings = append(r.Warnings[max(0, len(r.Warnings)+1-maxWarnings):], message)
	}
}
