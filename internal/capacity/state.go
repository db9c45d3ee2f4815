package capacity

// State is where a request stands.
type State string

// The states.
const (
	PendingApproval State = "PENDING_APPROVAL"
	Queued          State = "QUEUED"
	Provisioning    State = "PROVISIONING"
	Active          State = "ACTIVE"
	Stopped         State = "STOPPED"
	Releasing       State = "RELEASING"
	Released        State = "RELEASED"
	Failed          State = "FAILED"
	Rejected        State = "REJECTED"
)

// States lists every state.
func States() []State {
	return []State{PendingApproval, Queued, Provisioning, Active, Stopped, Releasing, Released, Failed, Rejected}
}

// Final reports whether nothing is left at Google and no quota is held.
func (s State) Final() bool { return s == Released || s == Failed || s == Rejected }

// Running reports whether the resource has been delivered and is still kept.
func (s State) Running() bool { return s == Active || s == Stopped }

// Reason says why a request is in its state.
type Reason string

// Why a request waits.
const (
	ReasonApprovalRequired Reason = "APPROVAL_REQUIRED"
	ReasonTenantLimit      Reason = "TENANT_LIMIT"
	ReasonPoolFull         Reason = "POOL_FULL"
	ReasonBehindOthers     Reason = "BEHIND_OTHERS"
	ReasonReclaiming       Reason = "RECLAIMING"
	ReasonBooked           Reason = "BOOKED"
	ReasonDependency       Reason = "DEPENDENCY"
	ReasonPaused           Reason = "PAUSED"
	ReasonCloudStockout    Reason = "CLOUD_STOCKOUT"
	ReasonCloudQuota       Reason = "CLOUD_QUOTA"
)

// What a request that is being provisioned is doing.
const (
	ReasonCreating        Reason = "CREATING"
	ReasonWaitingAtGoogle Reason = "WAITING_AT_GOOGLE"
	ReasonRetrying        Reason = "RETRYING"
)

// Why a request ended.
const (
	ReasonRequested      Reason = "REQUESTED"
	ReasonExpired        Reason = "EXPIRED"
	ReasonPreempted      Reason = "PREEMPTED"
	ReasonReclaimed      Reason = "RECLAIMED"
	ReasonDeletedOutside Reason = "DELETED_OUTSIDE"
	ReasonDetached       Reason = "DETACHED"
	ReasonWaitTimeout    Reason = "WAIT_TIMEOUT"
	ReasonNameTaken      Reason = "NAME_TAKEN"
	ReasonCloudRefused   Reason = "CLOUD_REFUSED"
	ReasonCloudError     Reason = "CLOUD_ERROR"
	ReasonDeclined       Reason = "DECLINED"
	ReasonPolicyDenied   Reason = "POLICY_DENIED"
)

// ReasonLostRace is the outcome of an attempt that another was quicker than.
const ReasonLostRace Reason = "LOST_RACE"
