package gcp

import (
	"slices"

	"github.com/berth/berth/internal/capacity"
)

// ImpersonationRole is what Berth's own identity needs on each service account
// that it impersonates.
const ImpersonationRole = "roles/iam.serviceAccountTokenCreator"

// Access is what Berth needs in a project.
type Access struct {
	// APIs are services that must be enabled, such as tpu.googleapis.com.
	APIs []string
	// Permissions are IAM permissions on the project.
	Permissions []string
}

// access is the one list of what the drivers call. Queued resources have no
// permissions of their own: those of nodes cover them.
var access = map[capacity.Kind][]string{
	capacity.TPUQueuedResource: append([]string{"tpu.nodes.reset"}, tpuPermissions...),
	capacity.TPUNode:           append([]string{"tpu.nodes.start", "tpu.nodes.stop", "tpu.nodes.update"}, tpuPermissions...),
	capacity.Reservation: {
		"compute.reservations.create", "compute.reservations.delete", "compute.reservations.get",
		"compute.reservations.list", "compute.reservations.resize", "compute.reservations.update",
		"compute.instanceTemplates.get", "compute.instanceTemplates.useReadOnly",
		"compute.zoneOperations.get", "compute.zones.list", "resourcemanager.projects.get",
	},
	capacity.NodeTemplate: {
		"compute.nodeTemplates.create", "compute.nodeTemplates.delete", "compute.nodeTemplates.get",
		"compute.nodeTemplates.list", "compute.regionOperations.get", "compute.regions.list",
	},
	capacity.NodeGroup: {
		"compute.nodeGroups.addNodes", "compute.nodeGroups.create", "compute.nodeGroups.delete",
		"compute.nodeGroups.deleteNodes", "compute.nodeGroups.get", "compute.nodeGroups.list",
		"compute.nodeGroups.update", "compute.nodeTemplates.get", "compute.zoneOperations.get", "compute.zones.list",
	},
	capacity.DataprocCluster: {
		"dataproc.clusters.create", "dataproc.clusters.delete", "dataproc.clusters.get", "dataproc.clusters.list",
		"dataproc.clusters.start", "dataproc.clusters.stop", "dataproc.clusters.update", "dataproc.operations.get",
		"dataproc.autoscalingPolicies.get", "dataproc.autoscalingPolicies.use", "compute.regions.list",
	},
}

var tpuPermissions = []string{
	"tpu.nodes.create", "tpu.nodes.delete", "tpu.nodes.get", "tpu.nodes.list",
	"tpu.operations.get", "tpu.locations.list", "tpu.acceleratortypes.list", "tpu.runtimeversions.list",
}

// AccessFor returns, sorted, what Berth needs to manage the kinds; with none
// given, all of them.
//
// To run TPU VMs or clusters as a service account, the caller also needs
// iam.serviceAccounts.actAs. That is left out because it belongs on each such
// account, and not on the project.
func AccessFor(kinds ...capacity.Kind) Access {
	if len(kinds) == 0 {
		kinds = capacity.Kinds()
	}
	var all Access
	for _, kind := range kinds {
		all.APIs = append(all.APIs, apiOf(kind).service())
		if kind == capacity.DataprocCluster {
			all.APIs = append(all.APIs, computeAPI.service())
		}
		all.Permissions = slices.Concat(all.Permissions, access[kind])
	}
	return Access{APIs: asSet(all.APIs), Permissions: asSet(all.Permissions)}
}
