// Package sim simulates the parts of Google Cloud that Berth uses: the TPU,
// Compute, GKE and Dataproc APIs. Google's own clients talk to it unchanged.
//
// Nothing runs in the background. Every call first carries out, in order, what
// fell due up to Options.Now, so the same calls on the same clock give the same
// responses. Only Latency.Call, a hanging call and a Compute wait take real time.
//
// The package imports nothing else of Berth, so that Berth's mistakes show.
package sim

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// Options configure a Simulator. The zero value has no latency and unlimited stock and quota.
type Options struct {
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// StateFile keeps resources across restarts. Faults, limits and finished
	// operations are not kept. The default keeps nothing.
	StateFile string
	// Latency is how long things take. The default is no time at all.
	Latency Latency
	// Unverified selects the simulator's behaviour wherever Google's is not known.
	Unverified Unverified
	// StrictZones offers a TPU family only where Google documents it, and refuses
	// zones outside the catalogue. By default every zone offers everything.
	StrictZones bool
	// JobTime is how long the job of a TPU node's or a VM's startup script seems to run before it succeeds. No script is
	// executed. By default, workers report only what SetAttribute and Exit tell them to.
	JobTime time.Duration
	// PageSize caps every page of a list. The default is each API's own limit.
	PageSize int
	// LogSize is how many of the latest mutations are kept for Mutations. The default is none.
	LogSize int
}

// Latency is how long things take. At zero, work is done by the next call.
type Latency struct {
	Create time.Duration // from accepted, or out of the queue, to ready
	Queue  time.Duration // the least that a queued resource, a group or a resize request waits; also a calendar-mode review
	Review time.Duration // Google's review of a future reservation in default mode
	Update time.Duration // also stop, start, reset and repair, and the create of an instance template or a resource policy
	Delete time.Duration
	Call   time.Duration // real time before every response
}

// Unverified holds the behaviours of Google that no source confirms. Each field names what happens when it is true.
// Any combination is valid.
type Unverified struct {
	DeleteRefusedAtOnce       bool // a queued resource's state refuses a delete in the response, not in the operation
	ForceDeletesProvisioning  bool // force also deletes a queued resource that is CREATING, PROVISIONING or SUSPENDING
	NotFoundAfterCreate       bool // the first read of a queued resource, if within five seconds, is 404
	FailedRequestIDRunsAgain  bool // a request id whose operation failed is carried out anew, not replayed
	RequestIDsForgotten       bool // no request id is remembered
	FailedNodeStays           bool // a TPU node whose create failed stays, TERMINATED
	RefuseDeleteWhileCreating bool // a node, cluster or Compute resource cannot be deleted until it is made
	EmptyListHasArray         bool // an empty list carries an empty array
	QuotaInOperation          bool // Compute, GKE and Dataproc report quota in the operation, not in the response
	InUseInOperation          bool // a template or policy in use is reported in the operation, not in the response
	PreemptedNodeVanishes     bool // a preempted node is removed, not left PREEMPTED
	StoppedNodeFreesQuota     bool // a STOPPED node is not charged
	HealthAbsent              bool // a working node reports no health
	TypeWithConfigAccepted    bool // a node may give both acceleratorType and acceleratorConfig
	StrictTPUNames            bool // TPU names must follow RFC 1035
	ShareKeepsProjectIDs      bool // shareSettings.projectMap is not rewritten to project numbers
	GroupKeepsTemplateAsSent  bool // a node group's nodeTemplate is not rewritten to a URL
	ReservationLifetimeFixed  bool // Compute v1 refuses to update a reservation's automatic deletion
	UnwrittenAttributesAre404 bool // a node's guest attributes are 404, not empty, until a worker has written one

	EndedGroupKeepsSize    bool // a group does not shrink when its VMs are gone, and a slice whose time ran out is FAILED
	WaitingVMsArePending   bool // a VM that waits for stock or quota exists, as PENDING, and is not only a name in its group
	AttributesLostAtReboot bool // a VM that is repaired or restarted loses its guest attributes
	EarlyGroupRefused      bool // a group of TPUs on a reservation that has not started is refused, and does not keep trying
	EarlyQueuedWaits       bool // a queued resource on a reservation that has not started waits, and does not fail

	CalendarShortageDeclines bool // a calendar-mode request without stock is made and DECLINED; its operation does not fail
	CalendarNeverCancels     bool // a calendar-mode request cannot be cancelled once it is approved
	LockedIsCommitted        bool // a locked future reservation is COMMITTED, not PROCURING
	LockRefusedInOperation   bool // a cancel or delete that comes too late is refused in the operation, not in the response
	FailedDeliveryIsLocked   bool // a FAILED future reservation cannot be deleted before its end
	DeliveryIsLate           bool // a future reservation is delivered an hour after its start
	AdviceRefusesTPUs        bool // calendar-mode advice refuses to look for TPUs

	OneOperationPerPool    bool // operations on different node pools of a cluster run side by side
	PoolExistsBeforeBusy   bool // a repeated create of a node pool is 409 even while its cluster is busy
	BusyClusterReconciles  bool // a cluster is RECONCILING while one of its node pools has an operation
	FailedPoolVanishes     bool // a node pool whose create failed is removed, not left in ERROR
	ShortResizeKeepsTarget bool // a node pool that could not grow keeps the larger size, and is RUNNING_WITH_ERROR
}

// Simulator is a simulated Google Cloud. It is an http.Handler for REST, for
// gRPC and for the control routes under /sim/, and is safe for concurrent use.
type Simulator struct {
	clock     func() time.Time
	grpc      func() *grpc.Server
	closed    chan struct{}
	closeOnce sync.Once
	saving    sync.Mutex // taken before mu

	mu          sync.Mutex
	opts        Options
	now         time.Time
	serial      uint64
	lastQueued  time.Time                 // the latest createTime given to a queued resource
	byListScope map[listScope][]*resource // each sorted by name
	timerQueue  timerQueue
	queue       []*resource // what lacks only stock or quota, oldest first
	stockFreed  bool
	stock       ledger
	quota       ledger
	operations  operations
	monitoring  monitoring
	projects    map[string]*project // by id and by number
	faults      []*Fault
	hook        func(Call) *Fault
	late        []lateCall
	endHangs    chan struct{} // closed and replaced to wake hanging calls
	calls       map[Verb]int
	log         []Mutation
	live, peak  int
	saveTimer   *time.Timer
}

// New returns a simulator, with the resources of opts.StateFile if that exists.
func New(opts Options) (*Simulator, error) {
	s := &Simulator{
		clock: opts.Now, opts: opts,
		closed: make(chan struct{}), endHangs: make(chan struct{}),
		byListScope: map[listScope][]*resource{}, projects: map[string]*project{}, calls: map[Verb]int{},
		stock: newLedger(), quota: newLedger(), operations: newOperations(),
	}
	if s.clock == nil {
		s.clock = time.Now
	}
	s.grpc = sync.OnceValue(s.newGRPC)
	if err := s.load(); err != nil {
		return nil, err
	}
	return s, nil
}

// Serve serves HTTP/1 and unencrypted HTTP/2 on l until ctx ends or Close is called.
func (s *Simulator) Serve(ctx context.Context, l net.Listener) error {
	// The timeout also ends connections that a client has opened and not yet used. It must outlast the client's own idle
	// timeout, or a call could be sent on a connection that is just being closed, and its outcome would be unknown.
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	case <-s.closed:
	}
	err := server.Close()
	<-failed
	return err
}

// Close ends Serve and hanging calls, and writes the state file.
func (s *Simulator) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return s.save()
}

// lock takes the lock, and then carries out everything that has fallen due by the clock.
func (s *Simulator) lock() {
	now := s.clock()
	s.mu.Lock()
	s.advance(now)
}

// unlock first gives any stock that the caller freed to the resources that wait, so that they start at the time it was
// freed.
func (s *Simulator) unlock() {
	s.serveQueue()
	s.mu.Unlock()
}

// sleep waits in real time, and reports whether the caller is still there.
func (s *Simulator) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-s.closed:
	}
	return false
}
