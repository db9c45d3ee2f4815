package capacity

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Approval is what policy asks for one revision, and what has been given.
type Approval struct {
	Required []Requirement `json:"required,omitempty"`
	Given    []Vote        `json:"given,omitempty"`
	// Changes shows approvers how this revision differs from the one before.
	Changes []Difference `json:"changes,omitempty"`
}

// Difference is one field that an edit changes.
type Difference struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Vote is one person's decision on one revision.
type Vote struct {
	Subject  string    `json:"subject"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
	Revision int       `json:"revision"`
	// Override is set when an admin whom no policy names decided.
	Override bool `json:"override,omitempty"`
	// Policies are the requirements that the vote counts toward.
	Policies []string `json:"policies"`
}

// Missing returns the requirements that are not met, with the count still needed.
func (a *Approval) Missing() []Requirement {
	var missing []Requirement
	for _, requirement := range a.Required {
		for _, vote := range a.Given {
			if slices.Contains(vote.Policies, requirement.Policy) {
				requirement.Count--
			}
		}
		if requirement.Count > 0 {
			missing = append(missing, requirement)
		}
	}
	return missing
}

// HasVoted reports whether the subject has approved this revision.
func (a *Approval) HasVoted(subject string) bool {
	return slices.ContainsFunc(a.Given, func(v Vote) bool { return v.Subject == subject })
}

// Summary says in one sentence what is still needed.
func (a *Approval) Summary() string {
	var parts []string
	for _, m := range a.Missing() {
		part := fmt.Sprintf("%d from %s (policy %s", m.Count, strings.Join(m.Approvers, " or "), m.Policy)
		if m.Message != "" {
			part += ": " + strings.TrimSuffix(m.Message, ".")
		}
		parts = append(parts, part+")")
	}
	return "Waiting for approval: " + strings.Join(parts, "; ") + "."
}

// Undecided returns the approval that waits for a decision, the request's own
// or its pending change's, or nil.
func (r *Request) Undecided() *Approval {
	switch {
	case r.State == PendingApproval:
		return &r.Approval
	case r.Pending != nil && r.Pending.State == PendingApproval:
		return &r.Pending.Approval
	}
	return nil
}

// ballot checks that the vote may be cast. Its Revision is 0 when the voter
// named none.
func (r *Request) ballot(vote Vote) (*Approval, error) {
	approval := r.Undecided()
	switch {
	case approval == nil:
		return nil, Errorf(WrongState, "%s is %s and has nothing that waits for approval.", r.Name, r.State)
	case vote.Revision == 0 && r.Revision > 1:
		return nil, Errorf(StaleRevision, "%s has been edited; read it again and pass \"revision\": %d.", r.Name, r.Revision)
	case vote.Revision != 0 && vote.Revision != r.Revision:
		return nil, Errorf(StaleRevision, "%s is at revision %d, not %d; read it again before you decide.", r.Name, r.Revision, vote.Revision)
	}
	return approval, nil
}

// Approve counts a vote. A second vote by the same person changes nothing.
func (r *Request) Approve(by Cause, vote Vote) error {
	approval, err := r.ballot(vote)
	if err != nil {
		return err
	}
	if slices.Contains(r.Authors, vote.Subject) {
		return Errorf(SelfApproval, "You wrote or edited %s, or made the token that did; ask another approver.", r.Name)
	}
	if approval.HasVoted(vote.Subject) {
		return nil
	}
	vote.At, vote.Revision = by.At, r.Revision
	approval.Given = append(approval.Given, vote)
	r.emit(by, EventApproved, r.describe("Approved", vote))
	if r.State == PendingApproval {
		r.awaitApproval(by)
	} else {
		r.advanceChange(by)
	}
	return nil
}

// Reject ends a request that waits for approval, or drops its pending change.
func (r *Request) Reject(by Cause, vote Vote) error {
	if _, err := r.ballot(vote); err != nil {
		return err
	}
	if r.State == PendingApproval {
		r.leave(by, Exit{Rejected, ReasonDeclined, r.describe("Rejected", vote)})
	} else {
		r.dropChange(by, r.describe("Rejected", vote))
	}
	return nil
}

func (r *Request) describe(decision string, vote Vote) string {
	text := fmt.Sprintf("%s by %s at revision %d", decision, vote.Subject, r.Revision)
	if vote.Override {
		text += " with an admin's override"
	}
	if vote.Comment != "" {
		return text + ": " + vote.Comment
	}
	return text + "."
}

// awaitApproval puts a request that holds nothing where its approval says.
func (r *Request) awaitApproval(by Cause) {
	if len(r.Approval.Missing()) > 0 {
		r.enter(by, PendingApproval, ReasonApprovalRequired, r.Approval.Summary())
		return
	}
	if r.QueuedAt.IsZero() {
		r.QueuedAt = by.At
	}
	r.queue(by)
}
