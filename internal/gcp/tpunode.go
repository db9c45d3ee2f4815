package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	tpu "google.golang.org/api/tpu/v2"
	tpualpha "google.golang.org/api/tpu/v2alpha1"

	"github.com/berth/berth/internal/capacity"
)

// tpuNodes drives TPU VMs.
type tpuNodes struct{ cloud *Cloud }

var tpuNodePhases = phases{
	"CREATING":   capacity.PhaseCreating,
	"READY":      capacity.PhaseReady,
	"STOPPED":    capacity.PhaseStopped,
	"DELETING":   capacity.PhaseDeleting,
	"PREEMPTED":  capacity.PhaseDead,
	"TERMINATED": capacity.PhaseDead,
}

// tpuNode is what Berth reads of a node, in either version of the API.
type tpuNode struct {
	Name, QueuedResource, Description, HealthDescription string
	ID, State, Health, APIVersion, ProtectionTier        text
	CreateTime                                           instant
	Labels, Metadata                                     map[string]string
	Tags                                                 []string
	NetworkConfig                                        struct{ EnableExternalIps bool }
	NetworkEndpoints                                     []struct {
		IPAddress    string
		AccessConfig struct{ ExternalIP string }
	}
	SchedulingConfig struct {
		Spot, Preemptible    bool
		ProvisioningModel    text
		TerminationTimestamp instant
	}
}

func (n tpuNode) preemptible() bool {
	s := n.SchedulingConfig
	return s.Spot || s.Preemptible || s.ProvisioningModel == "SPOT"
}

func (n tpuNode) summary(t capacity.Target) capacity.Node {
	node := capacity.Node{Name: shortName(n.Name), State: string(n.State), Health: string(n.Health)}
	for _, endpoint := range n.NetworkEndpoints {
		if endpoint.IPAddress != "" {
			node.InternalIPs = append(node.InternalIPs, endpoint.IPAddress)
		}
		if ip := endpoint.AccessConfig.ExternalIP; ip != "" {
			node.ExternalIPs = append(node.ExternalIPs, ip)
		}
	}
	var flags []string
	if len(node.InternalIPs) > 0 && len(node.ExternalIPs) == 0 {
		flags = append(flags, "--internal-ip")
	}
	node.SSH = sshCommand("compute tpus tpu-vm", node.Name, t.Project, t.Location, flags...)
	return node
}

func (d tpuNodes) mutate(ctx context.Context, t capacity.Target, v verb, do func(*tpu.ProjectsLocationsNodesService) (*tpu.Operation, error)) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, v), tpu.NewService, func(s *tpu.Service) (*tpu.Operation, error) {
		return do(s.Projects.Locations.Nodes)
	})
}

func (d tpuNodes) create(ctx context.Context, t capacity.Target, body tree, requestID string) (json.RawMessage, error) {
	if node, err := intoStruct[tpu.Node](body); err == nil {
		// v2 takes no request id. The name and the marker make a repeat safe.
		return d.mutate(ctx, t, verbCreate, func(s *tpu.ProjectsLocationsNodesService) (*tpu.Operation, error) {
			return s.Create(t.Parent(), node).NodeId(t.Name).Do()
		})
	}
	node, err := intoStruct[tpualpha.Node](body)
	if err != nil {
		return nil, err
	}
	return send(ctx, d.cloud, callAt(t.Place, verbCreate), tpualpha.NewService, func(s *tpualpha.Service) (*tpualpha.Operation, error) {
		return s.Projects.Locations.Nodes.Create(t.Parent(), node).NodeId(t.Name).RequestId(requestID).Do()
	})
}

func (d tpuNodes) get(ctx context.Context, t capacity.Target) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, verbGet), tpu.NewService, func(s *tpu.Service) (*tpu.Node, error) {
		return s.Projects.Locations.Nodes.Get(t.FullName()).Do()
	})
}

func (d tpuNodes) list(ctx context.Context, p capacity.Place, pageToken string) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(p, verbList).page(pageToken), tpu.NewService, func(s *tpu.Service) (*tpu.ListNodesResponse, error) {
		return s.Projects.Locations.Nodes.List(p.Parent()).PageSize(pageSize).Do()
	})
}

func (d tpuNodes) delete(ctx context.Context, t capacity.Target, _ capacity.Observation, _ string) (json.RawMessage, error) {
	return d.mutate(ctx, t, verbDelete, func(s *tpu.ProjectsLocationsNodesService) (*tpu.Operation, error) {
		return s.Delete(t.FullName()).Do()
	})
}

func (d tpuNodes) command(ctx context.Context, t capacity.Target, _ capacity.Observation, c capacity.Command, _ string) (json.RawMessage, error) {
	return d.mutate(ctx, t, verb(c), func(s *tpu.ProjectsLocationsNodesService) (*tpu.Operation, error) {
		if c == capacity.Stop {
			return s.Stop(t.FullName(), &tpu.StopNodeRequest{}).Do()
		}
		return s.Start(t.FullName(), &tpu.StartNodeRequest{}).Do()
	})
}

func (d tpuNodes) update(ctx context.Context, c change) (json.RawMessage, error) {
	wanted, actual, err := states[tpuNode](c.body, c.seen)
	if err != nil {
		return nil, err
	}
	patch, mask := &tpu.Node{}, []string(nil)
	include := func(path, field string) {
		mask, patch.ForceSendFields = append(mask, path), append(patch.ForceSendFields, field)
	}
	description, _ := capacity.MarkerInDescription(wanted.Description)
	if current, marker := capacity.MarkerInDescription(actual.Description); c.covers("description") && description != current {
		if patch.Description = description; marker != (capacity.Marker{}) {
			patch.Description = marker.Describe(description)
		}
		include("description", "Description")
	}
	if c.covers("tags") && !slices.Equal(asSet(wanted.Tags), asSet(actual.Tags)) {
		patch.Tags = wanted.Tags
		include("tags", "Tags")
	}
	if labels, differ := relabel(wanted.Labels, actual.Labels); c.covers("labels") && differ {
		patch.Labels = labels
		include("labels", "Labels")
	}
	if c.covers("metadata") && !maps.Equal(wanted.Metadata, actual.Metadata) {
		patch.Metadata = wanted.Metadata
		include("metadata", "Metadata")
	}
	if c.covers("networkConfig.enableExternalIps") && wanted.NetworkConfig != actual.NetworkConfig {
		patch.NetworkConfig = &tpu.NetworkConfig{EnableExternalIps: wanted.NetworkConfig.EnableExternalIps, ForceSendFields: []string{"EnableExternalIps"}}
		include("network_config.enable_external_ips", "NetworkConfig")
	}
	if len(mask) == 0 {
		return nil, errSettled
	}
	return d.mutate(ctx, c.Target, verbUpdate, func(s *tpu.ProjectsLocationsNodesService) (*tpu.Operation, error) {
		return s.Patch(c.FullName(), patch).UpdateMask(strings.Join(mask, ",")).Do()
	})
}

func asSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func (d tpuNodes) observe(resource json.RawMessage) (capacity.Observation, error) {
	n, err := decode[tpuNode](resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	o := capacity.Observation{
		Name: shortName(n.Name), Location: locationIn(n.Name), Parent: shortName(n.QueuedResource),
		Phase: tpuNodePhases.of(n.State), State: string(n.State), Health: string(n.Health),
		Marker: capacity.MarkerInLabels(n.Labels), Incarnation: cmp.Or(string(n.ID), n.CreateTime.id()),
		SelfDeleteAt: n.SchedulingConfig.TerminationTimestamp.Time,
	}
	switch {
	case o.Phase != capacity.PhaseDead:
	case n.State == "TERMINATED" && d.cloud.reached(o.SelfDeleteAt):
		o.Loss = capacity.ReasonExpired
	case n.State == "PREEMPTED" || n.preemptible():
		o.Loss = capacity.ReasonPreempted
	default:
		o.Loss = capacity.ReasonCloudError
		if n.HealthDescription != "" {
			o.Failure = fault{api: tpuAPI, message: n.HealthDescription}.failure()
		}
	}
	return record(o, resource)
}

// complete reads a node that was made through v2alpha1 again through that
// version, since v2 hides its other fields. The digest stays that of v2, which
// lists use.
func (d tpuNodes) complete(ctx context.Context, t capacity.Target, _ json.RawMessage, o *capacity.Observation) {
	n, err := decode[tpuNode](o.Resource)
	if err != nil {
		return
	}
	if n.APIVersion == "V2_ALPHA1" {
		resource, err := send(ctx, d.cloud, callAt(t.Place, verbGet), tpualpha.NewService, func(s *tpualpha.Service) (*tpualpha.Node, error) {
			return s.Projects.Locations.Nodes.Get(t.FullName()).Do()
		})
		if err == nil {
			overlay(o, d, resource)
		}
	}
	o.Nodes = []capacity.Node{n.summary(t)}
}

// overlay replaces an observation with a fuller one of the same moment.
func overlay(o *capacity.Observation, d driver, resource json.RawMessage) {
	if full, err := d.observe(resource); err == nil && full.Incarnation == o.Incarnation && full.State == o.State {
		o.Resource, o.SelfDeleteAt, o.Loss = full.Resource, full.SelfDeleteAt, full.Loss
	}
}
