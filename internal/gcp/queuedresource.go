package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	tpu "google.golang.org/api/tpu/v2"
	tpualpha "google.golang.org/api/tpu/v2alpha1"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/berth/berth/internal/capacity"
)

// queuedResources drives TPU queued resources.
type queuedResources struct{ cloud *Cloud }

var queuedResourcePhases = phases{
	"CREATING":              capacity.PhaseCreating,
	"ACCEPTED":              capacity.PhaseWaiting,
	"WAITING_FOR_RESOURCES": capacity.PhaseWaiting,
	"PROVISIONING":          capacity.PhaseCreating,
	"ACTIVE":                capacity.PhaseReady,
	"SUSPENDED":             capacity.PhaseDead,
	"FAILED":                capacity.PhaseDead,
	"DELETING":              capacity.PhaseDeleting,
}

// queuedResource is what Berth reads of one, in either version of the API.
type queuedResource struct {
	Name       string
	CreateTime instant
	State      struct {
		State, StateInitiator text
		FailedData            struct{ Error rpcError }
	}
	TPU struct {
		NodeSpec []struct {
			NodeID           string
			MultisliceParams *struct{}
			Node             tpuNode
		}
	}
	QueueingPolicy struct {
		ValidUntilTime     instant
		ValidUntilDuration span
		ValidInterval      struct{ EndTime instant }
	}
	RunDuration struct {
		MaxRunDuration  span
		TerminationTime instant
	}
	Spot, BestEffort  *struct{}
	ProvisioningModel text
}

func (q queuedResource) preemptible() bool {
	for _, spec := range q.TPU.NodeSpec {
		if spec.Node.preemptible() {
			return true
		}
	}
	return q.Spot != nil || q.BestEffort != nil || q.ProvisioningModel == "SPOT"
}

// selfDeleteAt counts a run duration from started.
func (q queuedResource) selfDeleteAt(started instant) time.Time {
	at := capacity.Earliest(q.RunDuration.TerminationTime.Time, started.plus(q.RunDuration.MaxRunDuration))
	for _, spec := range q.TPU.NodeSpec {
		at = capacity.Earliest(at, spec.Node.SchedulingConfig.TerminationTimestamp.Time)
	}
	return at
}

func (d queuedResources) create(ctx context.Context, t capacity.Target, body tree, requestID string) (json.RawMessage, error) {
	k := callAt(t.Place, verbCreate)
	if q, err := intoStruct[tpu.QueuedResource](body); err == nil {
		return send(ctx, d.cloud, k, tpu.NewService, func(s *tpu.Service) (*tpu.Operation, error) {
			return s.Projects.Locations.QueuedResources.Create(t.Parent(), q).QueuedResourceId(t.Name).RequestId(requestID).Do()
		})
	}
	renameInNodeSpecs(body, "multisliceParams", "multiNodeParams")
	q, err := intoStruct[tpualpha.QueuedResource](body)
	if err != nil {
		return nil, err
	}
	return send(ctx, d.cloud, k, tpualpha.NewService, func(s *tpualpha.Service) (*tpualpha.Operation, error) {
		return s.Projects.Locations.QueuedResources.Create(t.Parent(), q).QueuedResourceId(t.Name).RequestId(requestID).Do()
	})
}

// renameInNodeSpecs respells the one field whose name differs between versions.
func renameInNodeSpecs(resource tree, from, to string) {
	specs, _ := child(resource, "tpu")["nodeSpec"].([]any)
	for _, spec := range specs {
		if spec, _ := spec.(tree); spec[from] != nil && spec[to] == nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
	}
}

func (d queuedResources) get(ctx context.Context, t capacity.Target) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, verbGet), tpu.NewService, func(s *tpu.Service) (*tpu.QueuedResource, error) {
		return s.Projects.Locations.QueuedResources.Get(t.FullName()).Do()
	})
}

func (d queuedResources) list(ctx context.Context, p capacity.Place, pageToken string) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(p, verbList).page(pageToken), tpu.NewService, func(s *tpu.Service) (*tpu.ListQueuedResourcesResponse, error) {
		return s.Projects.Locations.QueuedResources.List(p.Parent()).PageSize(pageSize).Do()
	})
}

func (d queuedResources) delete(ctx context.Context, t capacity.Target, _ capacity.Observation, requestID string) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, verbDelete), tpu.NewService, func(s *tpu.Service) (*tpu.Operation, error) {
		return s.Projects.Locations.QueuedResources.Delete(t.FullName()).Force(true).RequestId(requestID).Do()
	})
}

func (d queuedResources) command(ctx context.Context, t capacity.Target, _ capacity.Observation, c capacity.Command, _ string) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, verb(c)), tpu.NewService, func(s *tpu.Service) (*tpu.Operation, error) {
		return s.Projects.Locations.QueuedResources.Reset(t.FullName(), &tpu.ResetQueuedResourceRequest{}).Do()
	})
}

func (d queuedResources) observe(resource json.RawMessage) (capacity.Observation, error) {
	q, err := decode[queuedResource](resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	o := capacity.Observation{
		Name: shortName(q.Name), Location: locationIn(q.Name), Incarnation: q.CreateTime.id(),
		Phase: queuedResourcePhases.of(q.State.State), State: string(q.State.State),
		SelfDeleteAt: q.selfDeleteAt(q.CreateTime),
	}
	for _, spec := range q.TPU.NodeSpec {
		o.Marker = cmp.Or(o.Marker, capacity.MarkerInLabels(spec.Node.Labels))
	}
	switch {
	case o.Phase != capacity.PhaseDead:
	case q.State.State == "FAILED":
		o.Loss, o.Failure = capacity.ReasonCloudError, d.failure(q)
	case q.State.StateInitiator == "USER":
		o.Loss = capacity.ReasonDeletedOutside
	case d.cloud.reached(o.SelfDeleteAt) && !q.preemptible():
		o.Loss = capacity.ReasonExpired
	default:
		o.Loss = capacity.ReasonPreempted
	}
	return record(o, resource)
}

// failure reads why a queued resource failed. One that outwaited its queueing
// policy found no capacity, and Google documents no code for that.
func (d queuedResources) failure(q queuedResource) *capacity.Failure {
	f := q.State.FailedData.Error.fault(tpuAPI)
	f.creating, f.message = true, cmp.Or(f.message, "the queued resource failed, and Google gave no reason")
	failure, policy := f.failure(), q.QueueingPolicy
	deadline := capacity.Earliest(policy.ValidUntilTime.Time, policy.ValidInterval.EndTime.Time, q.CreateTime.plus(policy.ValidUntilDuration))
	outwaited := f.code == code.Code_DEADLINE_EXCEEDED || speaksOfExpiry.MatchString(f.words()) || d.cloud.reached(deadline)
	if outwaited && failure.Class != capacity.CloudQuota && f.code != code.Code_PERMISSION_DENIED {
		failure.Class = capacity.Stockout
	}
	return failure
}

// complete adds the nodes, and what only v2alpha1 shows, such as a run duration.
// A queued resource does not say which version made it, so it is read through
// both, unless its spec fits v2 or it has the one field that only v2 has.
func (d queuedResources) complete(ctx context.Context, t capacity.Target, spec json.RawMessage, o *capacity.Observation) {
	q, err := decode[queuedResource](o.Resource)
	if err != nil || o.Phase == capacity.PhaseDeleting {
		return
	}
	var nodes []tpuNode
	if o.Phase == capacity.PhaseReady {
		nodes = d.nodesOf(ctx, t, q)
	}
	if specs := q.TPU.NodeSpec; (len(specs) == 0 || specs[0].Node.ProtectionTier == "") && !fitsV2(spec) {
		d.overlayAlpha(ctx, t, o, nodes)
	}
	for _, n := range nodes {
		o.Nodes = append(o.Nodes, n.summary(t))
	}
	markPreempted(o, nodes)
}

func fitsV2(spec json.RawMessage) bool {
	body, err := readBody(spec)
	if err == nil {
		_, err = intoStruct[tpu.QueuedResource](body)
	}
	return err == nil
}

func (d queuedResources) overlayAlpha(ctx context.Context, t capacity.Target, o *capacity.Observation, nodes []tpuNode) {
	resource, err := send(ctx, d.cloud, callAt(t.Place, verbGet), tpualpha.NewService, func(s *tpualpha.Service) (*tpualpha.QueuedResource, error) {
		return s.Projects.Locations.QueuedResources.Get(t.FullName()).Do()
	})
	if err != nil {
		return
	}
	full, err := decodeTree(resource)
	if err != nil {
		return
	}
	renameInNodeSpecs(full, "multiNodeParams", "multisliceParams")
	overlay(o, d, encodeTree(full))
	if q, err := decode[queuedResource](o.Resource); err == nil && len(nodes) > 0 && !nodes[0].CreateTime.IsZero() {
		o.SelfDeleteAt = q.selfDeleteAt(nodes[0].CreateTime)
	}
}

// nodesOf takes one call: a read when there is one node with a known name, and
// otherwise a list.
func (d queuedResources) nodesOf(ctx context.Context, t capacity.Target, q queuedResource) []tpuNode {
	if specs := q.TPU.NodeSpec; len(specs) == 1 && specs[0].NodeID != "" && specs[0].MultisliceParams == nil {
		node := capacity.Target{Place: t.Place, Name: specs[0].NodeID}
		node.Kind = capacity.TPUNode
		resource, _ := tpuNodes(d).get(ctx, node)
		if n, err := decode[tpuNode](resource); err == nil && n.Name != "" && cmp.Or(shortName(n.QueuedResource), t.Name) == t.Name {
			return []tpuNode{n}
		}
		return nil
	}
	return d.nodesByOwner(ctx, t.Place)[t.Name]
}

// nodesByOwner returns what can be read of a zone's nodes, by queued resource.
func (d queuedResources) nodesByOwner(ctx context.Context, p capacity.Place) map[string][]tpuNode {
	p.Kind = capacity.TPUNode
	resources, _ := allPages(p.Kind.Collection(), func(token string) (json.RawMessage, error) { return tpuNodes(d).list(ctx, p, token) })
	owned := map[string][]tpuNode{}
	for _, resource := range resources {
		if n, err := decode[tpuNode](resource); err == nil {
			owner := shortName(n.QueuedResource)
			owned[owner] = append(owned[owner], n)
		}
	}
	for _, nodes := range owned {
		// Shorter names go first, so that slice 2 comes before slice 10.
		slices.SortFunc(nodes, func(a, b tpuNode) int { return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) })
	}
	return owned
}

// findPreempted lets a list show what a read would: a queued resource can stay
// ACTIVE after its nodes were preempted. It costs one more list, and only in a
// zone where preemptible ones run.
func (d queuedResources) findPreempted(ctx context.Context, p capacity.Place, listed []capacity.Observation) {
	atRisk := func(o capacity.Observation) bool {
		q, err := decode[queuedResource](o.Resource)
		return err == nil && o.Phase == capacity.PhaseReady && q.preemptible()
	}
	if !slices.ContainsFunc(listed, atRisk) {
		return
	}
	owned := d.nodesByOwner(ctx, p)
	for i := range listed {
		markPreempted(&listed[i], owned[listed[i].Name])
	}
}

func markPreempted(o *capacity.Observation, nodes []tpuNode) {
	if o.Phase == capacity.PhaseReady && slices.ContainsFunc(nodes, func(n tpuNode) bool { return n.State == "PREEMPTED" }) {
		o.Phase, o.Loss, o.Digest = capacity.PhaseDead, capacity.ReasonPreempted, o.Digest+"-preempted"
	}
}
