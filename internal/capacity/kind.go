package capacity

import "strings"

// Kind names a type of Google Cloud resource that Berth manages.
type Kind string

// The kinds, spelled as in the API.
const (
	TPUQueuedResource Kind = "tpuQueuedResource"
	TPUNode           Kind = "tpuNode"
	Reservation       Kind = "reservation"
	NodeTemplate      Kind = "nodeTemplate"
	NodeGroup         Kind = "nodeGroup"
	DataprocCluster   Kind = "dataprocCluster"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{TPUQueuedResource, TPUNode, Reservation, NodeTemplate, NodeGroup, DataprocCluster}
}

// Regional reports whether the kind lives in a region rather than a zone.
func (k Kind) Regional() bool { return k == NodeTemplate || k == DataprocCluster }

// Collection is the kind's segment in Google's resource names.
func (k Kind) Collection() string {
	return map[Kind]string{
		TPUQueuedResource: "queuedResources",
		TPUNode:           "nodes",
		Reservation:       "reservations",
		NodeTemplate:      "nodeTemplates",
		NodeGroup:         "nodeGroups",
		DataprocCluster:   "clusters",
	}[k]
}

// Command is something done to a running resource without changing its spec.
type Command string

// The commands, spelled as in the API.
const (
	Stop  Command = "stop"
	Start Command = "start"
	Reset Command = "reset"
)

// Supports reports whether Google has the command for this kind.
func (k Kind) Supports(c Command) bool {
	if c == Reset {
		return k == TPUQueuedResource
	}
	return k == TPUNode || k == DataprocCluster
}

// Place is one collection at Google, which one list call covers.
type Place struct {
	Kind     Kind
	Project  string
	Location string
	// Identity is the service account to impersonate; empty for Berth's own.
	Identity string
}

// Target is one resource at Google.
type Target struct {
	Place
	Name string
}

// Parent is Google's name for the project and location.
func (p Place) Parent() string {
	scope := "zones"
	switch {
	case p.Kind == TPUQueuedResource || p.Kind == TPUNode:
		scope = "locations"
	case p.Kind.Regional():
		scope = "regions"
	}
	return "projects/" + p.Project + "/" + scope + "/" + p.Location
}

// FullName is Google's name for the resource.
func (t Target) FullName() string {
	return t.Parent() + "/" + t.Kind.Collection() + "/" + t.Name
}

// RegionOf returns the region of a zone, and a region unchanged.
func RegionOf(location string) string {
	if strings.Count(location, "-") < 2 {
		return location
	}
	return location[:strings.LastIndexByte(location, '-')]
}
