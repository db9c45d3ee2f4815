package smoke

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
)

const nodeTemplate = `{"nodeType": "c2-node-60-240"}`

// cheapest is the spec of the least that the kind can be, short of machines
// that share a core. A node group stands on the template of the same name.
func (o *Options) cheapest(kind capacity.Kind, name string) string {
	tpu := fmt.Sprintf(`"acceleratorType": %q, "runtimeVersion": %q`, o.TPUType, o.TPURuntime)
	return map[capacity.Kind]string{
		capacity.TPUQueuedResource: `{"spot": {}, "tpu": {"nodeSpec": [{"node": {` + tpu + `}}]}}`,
		capacity.TPUNode:           `{"schedulingConfig": {"spot": true}, ` + tpu + `}`,
		// No VM of the project can drift into a reservation that must be named.
		capacity.Reservation: `{"specificReservationRequired": true,
			"specificReservation": {"count": 1, "instanceProperties": {"machineType": "n1-standard-1"}}}`,
		capacity.NodeTemplate: nodeTemplate,
		capacity.NodeGroup:    fmt.Sprintf(`{"size": 1, "nodeTemplate": %q}`, name),
		capacity.DataprocCluster: `{"config": {
			"masterConfig": {"numInstances": 1, "machineTypeUri": "e2-standard-2", "diskConfig": {"bootDiskSizeGb": 50}},
			"softwareConfig": {"properties": {"dataproc:dataproc.allow.zero.workers": "true"}},
			"lifecycleConfig": {"idleDeleteTtl": "1800s"}}}`,
	}[kind]
}

// resource is one thing to make and delete.
type resource struct {
	capacity.Target
	marker capacity.Marker
	body   json.RawMessage
	// cost is for people to read.
	cost string
}

// plan returns a stack for each kind: resources that are made in order and deleted in reverse.
func (o *Options) plan() ([][]resource, error) {
	var stacks [][]resource
	for _, kind := range capacity.Kinds() {
		if !slices.Contains(o.Kinds, kind) {
			continue
		}
		kinds := []capacity.Kind{kind}
		if kind == capacity.NodeGroup {
			kinds = []capacity.Kind{capacity.NodeTemplate, kind}
		}
		stack, name := make([]resource, len(kinds)), "berth-smoke-"+strings.ToLower(rand.Text()[:8])
		for i, kind := range kinds {
			var err error
			if stack[i], err = o.prepare(kind, name); err != nil {
				return nil, fmt.Errorf("%s: %w", kind, err)
			}
		}
		stacks = append(stacks, stack)
	}
	return stacks, nil
}

func (o *Options) prepare(kind capacity.Kind, name string) (resource, error) {
	r := resource{
		Target: capacity.Target{Name: name, Place: capacity.Place{Kind: kind, Project: o.Project, Location: o.Zone, Identity: o.Identity}},
		marker: capacity.Marker{Request: name, Tenant: "smoke", Attempt: 1},
		cost:   "no known price",
	}
	if kind.Regional() {
		r.Location = capacity.RegionOf(o.Zone)
	}
	if err := spec.CheckLocation(kind, r.Location); err != nil {
		return r, err
	}
	read, err := spec.Read(kind, json.RawMessage(o.cheapest(kind, name)))
	if err != nil {
		return r, err
	}
	footprint, err := spec.Measure(kind, read.Body, r.Project, r.Location,
		func(capacity.Reference) (json.RawMessage, error) { return json.RawMessage(nodeTemplate), nil })
	if err != nil {
		return r, err
	}
	if usd, known := billing.NewBook(nil, nil).Hourly(footprint, r.Project, r.Location, time.Now()); known {
		r.cost = "about $" + usd.StringFixed(2) + " an hour"
	}
	r.body, err = spec.Render(read.Body, r.Target, r.marker)
	return r, err
}
