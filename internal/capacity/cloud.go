package capacity

import (
	"encoding/json"
	"time"
)

// Phase is a resource's state at Google, in words that fit every kind.
type Phase string

// The phases.
const (
	// PhaseAbsent means that Google answered 404.
	PhaseAbsent Phase = "absent"
	// PhaseWaiting means that Google has queued it and has no capacity yet.
	PhaseWaiting  Phase = "waiting"
	PhaseCreating Phase = "creating"
	PhaseReady    Phase = "ready"
	PhaseStopped  Phase = "stopped"
	// PhaseBusy covers updating, stopping, starting and repairing, and any
	// state that Berth does not know: neither ready nor gone.
	PhaseBusy Phase = "busy"
	// PhaseDead will never run again, and holds Google's quota until deleted.
	PhaseDead     Phase = "dead"
	PhaseDeleting Phase = "deleting"
)

// Observation is what one read of Google showed of one resource.
type Observation struct {
	// Name is the short name, and Location the zone or region that holds it.
	Name     string `json:"-"`
	Location string `json:"-"`
	Phase    Phase  `json:"phase,omitempty"`
	// State and Health are Google's own words.
	State  string `json:"state,omitempty"`
	Health string `json:"health,omitempty"`
	// Marker is zero when the resource carries none.
	Marker Marker `json:"-"`
	// Incarnation tells this resource from an earlier one of the same name:
	// Google's id, or the creation time where there is none.
	Incarnation string `json:"-"`
	// Parent is the short name of the queued resource that owns a TPU node.
	Parent string `json:"-"`
	// Loss is set with PhaseDead: PREEMPTED, DELETED_OUTSIDE, EXPIRED or CLOUD_ERROR.
	Loss Reason `json:"-"`
	// Failure is the error that a dead resource reports, if it reports one.
	Failure *Failure `json:"-"`
	// SelfDeleteAt is the earliest time at which the resource's own time to
	// live, idle or fixed, can remove it.
	SelfDeleteAt time.Time `json:"selfDeleteAt,omitzero"`
	// Digest is the same for a read and a list of an unchanged resource. It
	// leaves out what changes all the time, such as a cluster's metrics.
	Digest string `json:"-"`
	// Resource is Google's answer in REST spelling, with enums as strings.
	Resource json.RawMessage `json:"-"`
	Nodes    []Node          `json:"nodes,omitempty"`
	// Endpoints are a cluster's web interfaces, by title.
	Endpoints map[string]string `json:"endpoints,omitempty"`
}

// Node is one machine or TPU slice of a resource.
type Node struct {
	Name        string   `json:"name"`
	State       string   `json:"state,omitempty"`
	Health      string   `json:"health,omitempty"`
	InternalIPs []string `json:"internalIps,omitempty"`
	ExternalIPs []string `json:"externalIps,omitempty"`
	SSH         string   `json:"ssh,omitempty"`
}

// Operation is one of Google's long-running operations.
type Operation struct {
	Name     string   `json:"name"`
	Done     bool     `json:"done,omitempty"`
	Failure  *Failure `json:"failure,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// FailureClass sorts Google's errors by what to do about them.
type FailureClass string

// The classes.
const (
	// Unanswered is a timeout, a broken connection or a 5xx: the call may
	// have taken effect, or may yet.
	Unanswered FailureClass = "unanswered"
	// Throttled is a rate limit, Google's or Berth's own, or a credential
	// that could not be had just now. The call had no effect.
	Throttled FailureClass = "throttled"
	// NotNow means that the resource is busy, in use or in the wrong state.
	NotNow     FailureClass = "notNow"
	Stockout   FailureClass = "stockout"
	CloudQuota FailureClass = "quota"
	Exists     FailureClass = "exists"
	Missing    FailureClass = "missing"
	// Internal is an operation or a resource that ended in Google's own error.
	Internal FailureClass = "internal"
	// Refused will be refused again: a bad argument, a missing permission.
	Refused FailureClass = "refused"
)

// Failure is an error from Google, in Google's words.
type Failure struct {
	Class   FailureClass `json:"class"`
	Message string       `json:"message"`
	// RetryAfter is the least time to wait, when it is known.
	RetryAfter time.Duration `json:"-"`
}

func (f *Failure) Error() string { return f.Message }

// Drift is a field that the user set and that Google now shows otherwise.
type Drift struct {
	Field  string `json:"field"`
	Wanted string `json:"wanted"`
	Actual string `json:"actual"`
}

// ReferenceType is a type of resource that holds another's size.
type ReferenceType string

// The reference types, named by their collections at Google.
const (
	InstanceTemplateRef  ReferenceType = "instanceTemplates"
	NodeTemplateRef      ReferenceType = "nodeTemplates"
	AutoscalingPolicyRef ReferenceType = "autoscalingPolicies"
)

// Reference points at a resource that must be read to know a footprint.
type Reference struct {
	Type    ReferenceType `json:"type"`
	Project string        `json:"project"`
	// Region is empty for a global instance template.
	Region string `json:"region,omitempty"`
	Name   string `json:"name"`
}
