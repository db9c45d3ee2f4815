package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	dataproc "cloud.google.com/go/dataproc/v2/apiv1"
	"cloud.google.com/go/dataproc/v2/apiv1/dataprocpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/berth/berth/internal/capacity"
)

// clusters drives Dataproc clusters.
type clusters struct{ cloud *Cloud }

var clusterPhases = phases{
	"SCHEDULED":           capacity.PhaseWaiting,
	"CREATING":            capacity.PhaseCreating,
	"RUNNING":             capacity.PhaseReady,
	"ERROR_DUE_TO_UPDATE": capacity.PhaseReady,
	"STOPPED":             capacity.PhaseStopped,
	"ERROR":               capacity.PhaseDead,
	"DELETING":            capacity.PhaseDeleting,
}

// cluster is what Berth reads of one.
type cluster struct {
	ClusterName, ClusterUUID string
	Labels                   map[string]string
	Status                   clusterStatus
	StatusHistory            []clusterStatus
	Config                   struct {
		MasterConfig, WorkerConfig, SecondaryWorkerConfig instanceGroup
		AuxiliaryNodeGroups                               []struct {
			NodeGroup struct{ NodeGroupConfig instanceGroup }
		}
		GceClusterConfig  struct{ ZoneURI string }
		AutoscalingConfig struct{ PolicyURI string }
		EndpointConfig    struct{ HTTPPorts map[string]string }
		LifecycleConfig   struct {
			AutoDeleteTime, IdleStartTime instant
			AutoDeleteTTL, IdleDeleteTTL  span
		}
	}
}

type clusterStatus struct {
	State, Substate text
	Detail          string
	StateStartTime  instant
}

type instanceGroup struct {
	NumInstances  int32
	InstanceNames []string
}

// selfDeleteAt counts from the creation wherever Google gives no later start.
func (c cluster) selfDeleteAt() time.Time {
	created := c.Status.StateStartTime
	for _, status := range c.StatusHistory {
		created.Time = capacity.Earliest(created.Time, status.StateStartTime.Time)
	}
	life := c.Config.LifecycleConfig
	return capacity.Earliest(cmp.Or(life.AutoDeleteTime.Time, created.plus(life.AutoDeleteTTL)), cmp.Or(life.IdleStartTime, created).plus(life.IdleDeleteTTL))
}

// sendDataproc asks for enums by name. The SDK asks for numbers, and has none
// for a state that is newer than it, such as SCHEDULED.
func sendDataproc[Result any](ctx context.Context, c *Cloud, k call, do func(*dataproc.ClusterControllerClient) (Result, error)) (json.RawMessage, error) {
	return send(ctx, c, k.with("$alt", "json"), dataproc.NewClusterControllerRESTClient, do)
}

func (d clusters) create(ctx context.Context, t capacity.Target, body tree, requestID string) (json.RawMessage, error) {
	name, err := take[string](body, "actionOnFailedPrimaryWorkers")
	if err != nil {
		return nil, err
	}
	action, known := dataprocpb.FailureAction_value[name]
	if name != "" && !known {
		return nil, failuref(capacity.Refused, "Google's SDK cannot send the spec's field actionOnFailedPrimaryWorkers as it is written")
	}
	wanted := &dataprocpb.Cluster{}
	if err := intoProto(body, wanted); err != nil {
		return nil, err
	}
	wanted.ProjectId, wanted.ClusterName = t.Project, t.Name
	k := callAt(t.Place, verbCreate)
	if action != 0 {
		k = k.with("actionOnFailedPrimaryWorkers", name)
	}
	return sendDataproc(ctx, d.cloud, k, func(s *dataproc.ClusterControllerClient) (*dataproc.CreateClusterOperation, error) {
		return s.CreateCluster(ctx, &dataprocpb.CreateClusterRequest{ProjectId: t.Project, Region: t.Location, Cluster: wanted, RequestId: requestID})
	})
}

func (d clusters) get(ctx context.Context, t capacity.Target) (json.RawMessage, error) {
	return sendDataproc(ctx, d.cloud, callAt(t.Place, verbGet), func(s *dataproc.ClusterControllerClient) (*dataprocpb.Cluster, error) {
		return s.GetCluster(ctx, &dataprocpb.GetClusterRequest{ProjectId: t.Project, Region: t.Location, ClusterName: t.Name})
	})
}

func (d clusters) list(ctx context.Context, p capacity.Place, pageToken string) (json.RawMessage, error) {
	return sendDataproc(ctx, d.cloud, callAt(p, verbList).page(pageToken), func(s *dataproc.ClusterControllerClient) (*dataprocpb.Cluster, error) {
		return s.ListClusters(ctx, &dataprocpb.ListClustersRequest{ProjectId: p.Project, Region: p.Location, PageSize: pageSize}).Next()
	})
}

// delete names the incarnation, so Google spares a namesake made since.
func (d clusters) delete(ctx context.Context, t capacity.Target, seen capacity.Observation, requestID string) (json.RawMessage, error) {
	return sendDataproc(ctx, d.cloud, callAt(t.Place, verbDelete), func(s *dataproc.ClusterControllerClient) (*dataproc.DeleteClusterOperation, error) {
		return s.DeleteCluster(ctx, &dataprocpb.DeleteClusterRequest{
			ProjectId: t.Project, Region: t.Location, ClusterName: t.Name, ClusterUuid: seen.Incarnation, RequestId: requestID,
		})
	})
}

func (d clusters) command(ctx context.Context, t capacity.Target, seen capacity.Observation, c capacity.Command, requestID string) (json.RawMessage, error) {
	k := callAt(t.Place, verb(c))
	if c == capacity.Stop {
		return sendDataproc(ctx, d.cloud, k, func(s *dataproc.ClusterControllerClient) (*dataproc.StopClusterOperation, error) {
			return s.StopCluster(ctx, &dataprocpb.StopClusterRequest{
				ProjectId: t.Project, Region: t.Location, ClusterName: t.Name, ClusterUuid: seen.Incarnation, RequestId: requestID,
			})
		})
	}
	return sendDataproc(ctx, d.cloud, k, func(s *dataproc.ClusterControllerClient) (*dataproc.StartClusterOperation, error) {
		return s.StartCluster(ctx, &dataprocpb.StartClusterRequest{
			ProjectId: t.Project, Region: t.Location, ClusterName: t.Name, ClusterUuid: seen.Incarnation, RequestId: requestID,
		})
	})
}

func (d clusters) update(ctx context.Context, c change) (json.RawMessage, error) {
	wanted, actual, err := states[cluster](c.body, c.seen)
	if err != nil {
		return nil, err
	}
	patch, paths := clusterPatch(c, wanted, actual)
	if len(paths) == 0 {
		return nil, errSettled
	}
	// The SDK would respell the paths in camel case. This is how Google documents them.
	k := callAt(c.Place, verbUpdate).with("updateMask", strings.Join(paths, ","))
	patch.ProjectId, patch.ClusterName = c.Project, c.Name
	return sendDataproc(ctx, d.cloud, k, func(s *dataproc.ClusterControllerClient) (*dataproc.UpdateClusterOperation, error) {
		return s.UpdateCluster(ctx, &dataprocpb.UpdateClusterRequest{
			ProjectId: c.Project, Region: c.Location, ClusterName: c.Name, Cluster: patch, UpdateMask: &fieldmaskpb.FieldMask{Paths: paths}, RequestId: c.requestID,
		})
	})
}

// clusterPatch changes one thing at a time: the autoscaling policy, then both
// worker counts, then the labels.
func clusterPatch(c change, wanted, actual cluster) (*dataprocpb.Cluster, []string) {
	config, paths := &dataprocpb.ClusterConfig{}, []string(nil)
	// Google rewrites the URI, and a policy is always in its cluster's region.
	policy := wanted.Config.AutoscalingConfig.PolicyURI
	if c.covers("config.autoscalingConfig.policyUri") && shortName(policy) != shortName(actual.Config.AutoscalingConfig.PolicyURI) {
		config.AutoscalingConfig = &dataprocpb.AutoscalingConfig{PolicyUri: policy}
		return &dataprocpb.Cluster{Config: config}, []string{"config.autoscaling_config.policy_uri"}
	}
	if n := wanted.Config.WorkerConfig.NumInstances; c.covers("config.workerConfig.numInstances") && n != actual.Config.WorkerConfig.NumInstances {
		config.WorkerConfig = &dataprocpb.InstanceGroupConfig{NumInstances: n}
		paths = append(paths, "config.worker_config.num_instances")
	}
	if n := wanted.Config.SecondaryWorkerConfig.NumInstances; c.covers("config.secondaryWorkerConfig.numInstances") && n != actual.Config.SecondaryWorkerConfig.NumInstances {
		config.SecondaryWorkerConfig = &dataprocpb.InstanceGroupConfig{NumInstances: n}
		paths = append(paths, "config.secondary_worker_config.num_instances")
	}
	if labels, differ := relabel(wanted.Labels, actual.Labels); len(paths) == 0 && c.covers("labels") && differ {
		// Dataproc keeps its own labels without being told.
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "goog-dataproc-") })
		return &dataprocpb.Cluster{Labels: labels}, []string{"labels"}
	}
	return &dataprocpb.Cluster{Config: config}, paths
}

func (clusters) observe(resource json.RawMessage) (capacity.Observation, error) {
	t, err := decodeTree(resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	nameEnums(t, (*dataprocpb.Cluster)(nil).ProtoReflect().Descriptor())
	resource = encodeTree(t)
	c, err := decode[cluster](resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	if c.ClusterName == "" {
		return capacity.Observation{}, unreadable("it names no resource")
	}
	delete(t, "metrics")
	o := capacity.Observation{
		Name: c.ClusterName, Phase: clusterPhases.of(c.Status.State), State: string(c.Status.State),
		Marker: capacity.MarkerInLabels(c.Labels), Incarnation: c.ClusterUUID, SelfDeleteAt: c.selfDeleteAt(),
		Endpoints: c.Config.EndpointConfig.HTTPPorts, Resource: resource, Digest: digest(encodeTree(t)),
	}
	if c.Status.Substate != "UNSPECIFIED" {
		o.Health = string(c.Status.Substate)
	}
	if o.Phase == capacity.PhaseDead {
		o.Loss = capacity.ReasonCloudError
		if c.Status.Detail != "" {
			o.Failure = fault{api: dataprocAPI, message: c.Status.Detail}.failure()
		}
	}
	return o, nil
}

// complete makes no call: a cluster names its VMs, though not their addresses.
func (clusters) complete(_ context.Context, t capacity.Target, _ json.RawMessage, o *capacity.Observation) {
	c, err := decode[cluster](o.Resource)
	if err != nil {
		return
	}
	groups := []instanceGroup{c.Config.MasterConfig, c.Config.WorkerConfig, c.Config.SecondaryWorkerConfig}
	for _, auxiliary := range c.Config.AuxiliaryNodeGroups {
		groups = append(groups, auxiliary.NodeGroup.NodeGroupConfig)
	}
	zone := shortName(c.Config.GceClusterConfig.ZoneURI)
	for _, group := range groups {
		for _, name := range group.InstanceNames {
			node := capacity.Node{Name: name}
			if zone != "" {
				node.SSH = sshCommand("compute", name, t.Project, zone)
			}
			o.Nodes = append(o.Nodes, node)
		}
	}
}
