package sim

import (
	"regexp"
	"strings"
)

// Kind is a type of resource, spelled as in Berth's API.
type Kind string

// The six kinds that Berth makes, and the two that it only reads.
const (
	TPUQueuedResource Kind = "tpuQueuedResource"
	TPUNode           Kind = "tpuNode"
	Reservation       Kind = "reservation"
	NodeTemplate      Kind = "nodeTemplate"
	NodeGroup         Kind = "nodeGroup"
	DataprocCluster   Kind = "dataprocCluster"
	InstanceTemplate  Kind = "instanceTemplate" // its location is a region or "global"
	AutoscalingPolicy Kind = "autoscalingPolicy"
)

// API is one of Google's services.
type API string

// The simulated services.
const (
	TPU             API = "tpu"
	Compute         API = "compute"
	Dataproc        API = "dataproc"
	ResourceManager API = "cloudresourcemanager"
)

// API returns the service that serves the kind.
func (k Kind) API() API {
	switch k {
	case TPUQueuedResource, TPUNode:
		return TPU
	case DataprocCluster, AutoscalingPolicy:
		return Dataproc
	default:
		return Compute
	}
}

// Key names a resource.
type Key struct {
	Kind     Kind   `json:"kind"`
	Project  string `json:"project"`
	Location string `json:"location"`
	Name     string `json:"name"`
}

// kind is all that differs between kinds. Functions other than schema and build may be nil.
type kind struct {
	noun       string // the type's name at Google
	scope      string // the path segment before the location
	collection string
	nameField  string // where a create names the resource: a query parameter for TPU, else a field
	names      *regexp.Regexp
	dead       string // the state that a failed create may leave
	ready      string
	schema     func(version string) *schema
	// build checks a new resource and adds what Google adds.
	build func(*Simulator, *call, *resource) *Error
	// measure says what a resource with this document takes.
	measure func(*Simulator, *resource, doc) claims
	// refresh writes into the document what follows from the state and from other fields.
	refresh func(*Simulator, *resource)
	// delete replaces the usual way of deleting.
	delete  handler
	methods map[string]method
}

// handler carries out a mutation of an existing resource.
type handler func(*Simulator, *call, *resource) (*operation, *Error)

// method is a mutation other than create and delete.
type method struct {
	verb Verb
	run  handler
}

func allKinds() map[Kind]*kind {
	return map[Kind]*kind{
		TPUQueuedResource: queuedResourceKind(), TPUNode: nodeKind(),
		Reservation: reservationKind(), NodeTemplate: nodeTemplateKind(), NodeGroup: nodeGroupKind(),
		DataprocCluster: clusterKind(), InstanceTemplate: instanceTemplateKind(), AutoscalingPolicy: autoscalingPolicyKind(),
	}
}

// parent is the path of the place that holds key.
func (k *kind) parent(key Key) string {
	if key.Location == global {
		return "projects/" + key.Project + "/global"
	}
	return "projects/" + key.Project + "/" + k.scope + "/" + key.Location
}

func (k *kind) path(key Key) string { return k.parent(key) + "/" + k.collection + "/" + key.Name }

// anyVersion is the schema of a kind whose API has one version.
func anyVersion(sc func() *schema) func(string) *schema {
	return func(string) *schema { return sc() }
}

// reference resolves a name, partial URL or URL; what it leaves out is as in near.
func (s *Simulator) reference(text string, near Key) Key {
	parts := strings.Split(text, "/")
	near.Name = parts[len(parts)-1]
	for i := 0; i < len(parts)-2; i++ {
		switch parts[i] {
		case "projects":
			i++
			near.Project = s.project(parts[i]).id
		case "regions", "locations":
			i++
			near.Location = parts[i]
		case global:
			near.Location = global
		}
	}
	return near
}

var (
	rfc1035    = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	labelKey   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValue = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

func checkLabels(d doc, most int) *Error {
	labels := obj(d, "labels")
	if len(labels) > most {
		return invalid("A resource can have at most %d labels", most)
	}
	for key, value := range labels {
		if text, _ := value.(string); !labelKey.MatchString(key) || !labelValue.MatchString(text) {
			return invalid("Invalid label %q: %q. Use lowercase letters, digits, '_' and '-', at most 63", key, text)
		}
	}
	return nil
}

// countTrue counts how many of some alternatives were chosen.
func countTrue(chosen ...bool) (n int) {
	for _, c := range chosen {
		if c {
			n++
		}
	}
	return n
}
