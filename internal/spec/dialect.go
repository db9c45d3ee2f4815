package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// roots names each kind's resource in the discovery documents.
var roots = map[capacity.Kind]string{
	capacity.TPUQueuedResource: "tpu.QueuedResource",
	capacity.TPUNode:           "tpu.Node",
	capacity.Reservation:       "compute.Reservation",
	capacity.NodeTemplate:      "compute.NodeTemplate",
	capacity.NodeGroup:         "compute.NodeGroup",
	capacity.DataprocCluster:   "dataproc.Cluster",
}

// aliases are other tools' names for Google's fields. A difference of case or
// underscores alone needs no entry.
var aliases = map[string]string{
	"tpu.Tpu.nodeSpec":              "nodeSpecs",
	"tpu.NodeSpec.multisliceParams": "multiNodeParams",
	"tpu.Node.bootDiskConfig":       "bootDisk",
	"tpu.ServiceAccount.scope":      "scopes",
	"tpuNode.bootDiskConfig":        "bootDisk",
	"tpuNode.name":                  "nodeId",
	"tpuQueuedResource.name":        "queuedResourceId queuedResourceName",

	"compute.ShareSettings.projectMap": "projectMaps projects",
	"nodeGroup.size":                   "initialSize initialNodeCount",

	"dataprocCluster.clusterName":                              "name",
	"dataprocCluster.config":                                   "clusterConfig",
	"dataproc.ClusterConfig.configBucket":                      "stagingBucket",
	"dataproc.ClusterConfig.secondaryWorkerConfig":             "preemptibleWorkerConfig",
	"dataproc.ClusterConfig.initializationActions":             "initializationAction",
	"dataproc.AuxiliaryNodeGroup.nodeGroup":                    "nodeGroups",
	"dataproc.GceClusterConfig.zoneUri":                        "zone",
	"dataproc.GceClusterConfig.networkUri":                     "network",
	"dataproc.GceClusterConfig.subnetworkUri":                  "subnetwork",
	"dataproc.InstanceGroupConfig.machineTypeUri":              "machineType",
	"dataproc.AcceleratorConfig.acceleratorTypeUri":            "acceleratorType",
	"dataproc.DiskConfig.attachedDiskConfigs":                  "attachedDiskConfig",
	"dataproc.InstanceFlexibilityPolicy.instanceSelectionList": "instanceSelectionLists",
	"dataproc.NodeInitializationAction.executableFile":         "script",
	"dataproc.NodeInitializationAction.executionTimeout":       "timeoutSec",
	"dataproc.EncryptionConfig.gcePdKmsKeyName":                "kmsKeyName",
	"dataproc.GkeClusterConfig.nodePoolTarget":                 "nodePoolTargets",
}

// undeclaredOutputs are printed by gcloud or Terraform, though the discovery
// documents lack them or call them writable.
var undeclaredOutputs = map[string]string{
	"tpu.Node":               "health useTpuVm",
	"tpuNode":                "health useTpuVm",
	"tpuQueuedResource":      "trace",
	"reservation":            "selfLinkWithId blockNames reservationBlockCount instanceTerminationAction reservationMode",
	"nodeTemplate":           "selfLinkWithId",
	"nodeGroup":              "selfLinkWithId fingerprint",
	"dataproc.ClusterConfig": "bucket",
}

// replacements say what to write for a field that cannot be sent.
var replacements = map[string]string{
	"gkeClusterConfig":              "it is deprecated, so move it into virtualClusterConfig.kubernetesClusterConfig",
	"namespacedGkeDeploymentTarget": "it is deprecated, so write gkeClusterTarget and kubernetesNamespace",
	"type":                          "write diskType",
}

// toolSettings may stand at the top of any spec, and mean nothing to Google.
const toolSettings = "" +
	"authKind serviceAccountFile serviceAccountContents serviceAccountEmail accessToken scopes envType changed failed " + // Ansible
	"id provider dependsOn lifecycle connection provisioner provisioners // " + // Terraform
	"effectiveLabels terraformLabels deletionPolicy gracefulDecommissionTimeout " +
	"requestId pulumiLabels urn" // Pulumi

// envelopes are the keys under which a client library's create request holds
// the resource, folded.
var envelopes = map[capacity.Kind]string{
	capacity.TPUQueuedResource: "queuedresource",
	capacity.TPUNode:           "node",
	capacity.Reservation:       "reservationresource",
	capacity.NodeTemplate:      "nodetemplateresource",
	capacity.NodeGroup:         "nodegroupresource",
	capacity.DataprocCluster:   "cluster",
}

// amend adds to Google's messages what Berth and other tools put in them.
func (s schema) amend() {
	s.define("timeouts", field{name: "create", typ: Duration}, field{name: "update", typ: Duration}, field{name: "delete", typ: Duration})
	for kind, resource := range roots {
		s.defineRoot(kind, discovered[resource])
	}
	s.define("tpu.NodeSpec", field{name: "parent", use: identity})
	s.define("nodeGroup", field{name: "size", typ: Int32, own: true})
	s.define("dataprocCluster", field{name: "actionOnFailedPrimaryWorkers", typ: Enum, own: true, values: []enumValue{
		{name: "FAILURE_ACTION_UNSPECIFIED", number: "0"}, {name: "NO_ACTION", number: "1"}, {name: "DELETE", number: "2"},
	}})
	for name, fields := range undeclaredOutputs {
		for key := range strings.FieldsSeq(fields) {
			s.define(name, field{name: key, use: output})
		}
	}
	for path, names := range aliases {
		m, f := s.field(path)
		for name := range strings.FieldsSeq(names) {
			m.spellings[fold(name)] = f
		}
	}
	for _, path := range []string{
		"tpuQueuedResource.spot", "tpuQueuedResource.bestEffort", "tpuQueuedResource.guaranteed",
		"tpu.NodeSpec.multisliceParams", "dataproc.GceClusterConfig.multiZoneConfig",
	} {
		_, f := s.field(path)
		f.presence = true
	}
	for path, reshape := range map[string]func(*tree.Node) *tree.Node{
		"tpuQueuedResource.spot":                       flagObject,
		"tpuQueuedResource.bestEffort":                 flagObject,
		"tpuQueuedResource.guaranteed":                 flagObject,
		"reservation.deleteAfterDuration":              durationObject,
		"compute.ShareSettings.projectMap":             projectMap,
		"nodeGroup.nodeTemplate":                       registeredLink,
		"compute.NodeGroupAutoscalingPolicy.mode":      onOrOff,
		"compute.NodeGroupMaintenanceWindow.startTime": clockTime,
		"dataproc.ClusterConfig.softwareConfig":        overrideProperties,
	} {
		_, f := s.field(path)
		f.reshape = reshape
	}
	_, deleteAt := s.field("reservation.deleteAtTime")
	deleteAt.typ = Time
}

func (s schema) defineRoot(kind capacity.Kind, resource []field) {
	root := string(kind)
	for key := range strings.FieldsSeq(toolSettings) {
		s.define(root, field{name: key, use: foreign})
	}
	s.define(root, resource...)
	s.define(root, field{name: "timeouts", of: "timeouts", own: true})
	for _, key := range []string{nameField(kind), scopeOf(kind), "location", "project", "projectId", "parent"} {
		s.define(root, field{name: key, use: identity})
	}
}

// openRoot lifts a resource out of a create request, and deals with the
// settings of Ansible and Terraform that say how many resources there are.
func (r *reading) openRoot(root *tree.Node) {
	var members []*tree.Node
	for _, member := range declared(root) {
		switch key := fold(member.Key); {
		case key == envelopes[r.kind] && member.Kind == tree.Object:
			members = append(members, member.Children...)
		case key == "state" && member.Text == "absent":
			r.fail("state", "absent asks for a deletion; release the request instead")
		case key == "state" && member.Text == "present", key == "count" && member.Text == "1":
		case key == "count" || key == "foreach":
			if member.Kind != tree.Null {
				r.fail(member.Key, "a request is for one resource; remove this, and submit a request for each")
			}
		default:
			members = append(members, member)
		}
	}
	root.Children = members
}

// unblock takes a value out of a list of one, which is how Terraform writes a block.
func unblock(n *tree.Node) *tree.Node {
	if n.Kind == tree.List && len(n.Children) == 1 {
		return n.Children[0]
	}
	return n
}

// flagObject reads spot: true as spot: {}.
func flagObject(n *tree.Node) *tree.Node {
	switch set, ok := n.Bool(); {
	case !ok:
		return n
	case set:
		return &tree.Node{Kind: tree.Object}
	}
	return &tree.Node{}
}

// durationObject reads "600s" as Compute's {seconds: 600}.
func durationObject(n *tree.Node) *tree.Node {
	d, ok := readDuration(n)
	if !ok || !n.Scalar() {
		return n
	}
	object := &tree.Node{Kind: tree.Object}
	object.Put("seconds", number(int64(d.Seconds())))
	return object
}

// projectMap reads a list of projects, or of Terraform's {id, project_id}, as a map.
func projectMap(n *tree.Node) *tree.Node {
	if n.Kind != tree.List || len(n.Children) > maxItems {
		return n
	}
	projects := &tree.Node{Kind: tree.Object}
	for _, item := range n.Children {
		if item.Scalar() {
			projects.Put(item.Text, &tree.Node{Kind: tree.Object})
			continue
		}
		i := slices.IndexFunc(item.Children, func(member *tree.Node) bool { return fold(member.Key) == "id" })
		if i < 0 {
			i = slices.IndexFunc(item.Children, func(member *tree.Node) bool { return fold(member.Key) == "projectid" })
		}
		if i < 0 {
			return n
		}
		key := item.Children[i]
		if fold(key.Key) == "id" {
			item.Take(key.Key)
		}
		projects.Put(key.Text, item)
	}
	return projects
}

// registeredLink reads the result that an Ansible task registered as its link.
func registeredLink(n *tree.Node) *tree.Node {
	for _, key := range []string{"selfLink", "self_link", "name"} {
		if link := n.Member(key); link != nil {
			return link
		}
	}
	return n
}

// onOrOff undoes YAML 1.1, which turned ON into true before the spec was sent.
func onOrOff(n *tree.Node) *tree.Node {
	if n.Kind != tree.Bool {
		return n
	}
	return text(map[string]string{"true": "ON", "false": "OFF"}[n.Text])
}

// clockTime undoes YAML 1.1, which turned 12:00 into 720.
func clockTime(n *tree.Node) *tree.Node {
	const window, day = 4 * 60, 24 * 60
	if minutes, err := strconv.Atoi(n.Text); err == nil && minutes >= 0 && minutes < day && minutes%window == 0 {
		return text(fmt.Sprintf("%02d:00", minutes/60))
	}
	return n
}

// overrideProperties lays Terraform's override_properties over properties.
func overrideProperties(n *tree.Node) *tree.Node {
	software := unblock(n)
	for _, key := range []string{"override_properties", "overrideProperties"} {
		if overrides := software.Take(key); overrides != nil && overrides.Kind != tree.Null {
			software.Put("properties", tree.Merge(software.Member("properties"), overrides))
		}
	}
	return n
}

// scopeAliases are gcloud's short names for OAuth scopes, where they differ
// from the end of the URL.
var scopeAliases = map[string]string{
	"compute-ro": "compute.readonly", "compute-rw": "compute",
	"storage-ro": "devstorage.read_only", "storage-rw": "devstorage.read_write", "storage-full": "devstorage.full_control",
	"logging-write": "logging.write", "monitoring-read": "monitoring.read", "monitoring-write": "monitoring.write",
	"service-control": "servicecontrol", "service-management": "service.management.readonly",
	"sql": "sqlservice", "sql-admin": "sqlservice.admin", "trace": "trace.append", "userinfo-email": "userinfo.email",
	"useraccounts-ro": "cloud.useraccounts.readonly", "useraccounts-rw": "cloud.useraccounts",
}

// expandScopes writes short scope names as the URLs that Google's APIs need.
func expandScopes(scopes place) {
	for _, scope := range scopes.Items() {
		if long, ok := scopeAliases[scope.Text]; ok {
			scope.Text = long
		}
		if !strings.Contains(scope.Text, "/") {
			scope.Text = "https://www.googleapis.com/auth/" + scope.Text
		}
	}
}
