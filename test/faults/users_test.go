package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// specOf is a spec of that size, from 1. A TPU node's size is only a label,
// since that is what Google can change in one.
func specOf(kind capacity.Kind, size int) string {
	switch kind {
	case capacity.TPUQueuedResource:
		return fmt.Sprintf(`{"tpu":{"nodeSpec":[{"nodeId":"","node":{"acceleratorType":"v5litepod-%d","runtimeVersion":"v2-alpha-tpuv5-lite"}}]}}`, 4*min(size, 2))
	case capacity.TPUNode:
		return fmt.Sprintf(`{"acceleratorType":"v5litepod-4","runtimeVersion":"v2-alpha-tpuv5-lite","labels":{"size":"%d"}}`, size)
	case capacity.Reservation:
		return fmt.Sprintf(`{"specificReservation":{"count":"%d","instanceProperties":{"machineType":"n2-standard-32"}}}`, size)
	case capacity.NodeTemplate:
		return `{"nodeType":"n2-node-80-640"}`
	case capacity.NodeGroup:
		return fmt.Sprintf(`{"size":%d,"nodeTemplate":"base"}`, size)
	default:
		return fmt.Sprintf(`{"config":{"workerConfig":{"numInstances":%d}}}`, size+1)
	}
}

// sizeOf undoes specOf for a resource at Google, and gives the units of quota
// that it takes. It shares no code with Berth's own measure.
func sizeOf(r sim.Resource) (size int, units int64) {
	var shown struct {
		Size                int
		SpecificReservation struct{ Count json.Number }
		Config              struct{ WorkerConfig struct{ NumInstances int } }
		TPU                 struct {
			NodeSpec []struct {
				Node struct{ AcceleratorType string }
			}
		}
	}
	_ = json.Unmarshal(r.JSON, &shown)
	switch r.Kind {
	case sim.TPUQueuedResource:
		_, _ = fmt.Sscanf(shown.TPU.NodeSpec[0].Node.AcceleratorType, "v5litepod-%d", &units)
		return int(units / 4), units
	case sim.TPUNode:
		_, _ = fmt.Sscan(r.Labels["size"], &size)
		return size, 4
	case sim.Reservation:
		count, _ := shown.SpecificReservation.Count.Int64()
		return int(count), 32 * count
	case sim.NodeGroup:
		return shown.Size, 80 * int64(shown.Size)
	case sim.DataprocCluster:
		workers := shown.Config.WorkerConfig.NumInstances
		return workers - 1, 4 * int64(workers+1)
	}
	return 1, 0
}

func changeable(kind capacity.Kind) bool {
	return kind != capacity.TPUQueuedResource && kind != capacity.NodeTemplate
}

func locationsOf(kind capacity.Kind) []string {
	if kind.Regional() {
		return []string{region, otherRegion}
	}
	return []string{zoneA, zoneB, zoneC}
}

// ask is the body of a request. What it leaves out is filled in by complete.
type ask struct {
	Tenant       string            `json:"-"`
	Name         string            `json:"name"`
	Kind         capacity.Kind     `json:"kind"`
	Project      string            `json:"project"`
	Locations    []string          `json:"locations"`
	Spec         json.RawMessage   `json:"spec"`
	Alternatives []alternative     `json:"alternatives,omitempty"`
	Strategy     capacity.Strategy `json:"strategy,omitempty"`
	Duration     string            `json:"duration,omitempty"`
	WaitTimeout  string            `json:"waitTimeout,omitempty"`
	EndBy        time.Time         `json:"endBy,omitzero"`
	Priority     int               `json:"priority,omitempty"`
	Reclaimable  bool              `json:"reclaimable,omitempty"`
	OnLoss       capacity.OnLoss   `json:"onLoss,omitempty"`
}

type alternative struct {
	Spec      json.RawMessage `json:"spec"`
	Locations []string        `json:"locations"`
}

func (a ask) complete() ask {
	a.Tenant, a.Name, a.Project = cmp.Or(a.Tenant, vision), cmp.Or(a.Name, "train"), cmp.Or(a.Project, project)
	if a.Locations == nil {
		a.Locations = locationsOf(a.Kind)[:1]
	}
	if a.Spec == nil {
		a = a.sized(1)
	}
	return a
}

func (a ask) sized(size int) ask {
	a.Spec = json.RawMessage(specOf(a.Kind, size))
	return a
}

// key is the resource in the first location.
func (a ask) key() sim.Key { return a.keyIn(a.complete().Locations[0]) }

func (a ask) keyIn(location string) sim.Key {
	a = a.complete()
	return sim.Key{Kind: sim.Kind(a.Kind), Project: a.Project, Location: location, Name: a.Name}
}

// request is one that Berth has acknowledged.
type request struct {
	ask
	id string
}

func (w *world) body(a ask) *tree.Node {
	return must(tree.Parse(must(json.Marshal(a))(w.t), tree.JSON))(w.t)
}

// acted ends a user's call, and passes on a refusal or a fault.
func (w *world) acted(what, name string, err error) error {
	w.notef("%s %s (%v)", what, name, err)
	if _, refused := errors.AsType[*capacity.Error](err); !refused {
		w.tolerate(err)
	}
	w.check(byUser)
	return err
}

func (w *world) trySubmit(a ask) (*request, error) {
	a = a.complete()
	w.excuseAsk(a)
	outcome, err := w.broker.CreateRequest(w.ctx, w.admin, a.Tenant, w.body(a), wire.CreateRequestParams{})
	if err == nil {
		w.acknowledged(outcome.Request.ID)
	}
	return &request{a, outcome.Request.ID}, w.acted("submit "+string(a.Kind), a.Name, err)
}

func (w *world) submit(a ask) *request {
	w.t.Helper()
	return must(w.trySubmit(a))(w.t)
}

func (w *world) resize(r *request, size int) error {
	_, err := w.broker.PutRequest(w.ctx, w.admin, r.Tenant, r.id, w.body(r.sized(size)), wire.PutRequestParams{})
	return w.acted(fmt.Sprint("resize to ", size), r.Name, err)
}

func (w *world) release(r *request) error {
	w.excuse(r.Name, capacity.ReasonRequested)
	_, err := w.broker.ReleaseRequest(w.ctx, w.admin, r.Tenant, r.id)
	return w.acted("release", r.Name, err)
}

func (w *world) extend(r *request, by string) error {
	_, err := w.broker.ExtendRequest(w.ctx, w.admin, r.Tenant, r.id, wire.Extension{By: by}, wire.ExtendRequestParams{})
	return w.acted("extend", r.Name, err)
}

func (w *world) command(r *request, c capacity.Command) error {
	_, err := w.broker.CommandRequest(w.ctx, w.admin, r.Tenant, r.id, c)
	return w.acted(string(c), r.Name, err)
}

// retry returns the request that goes on, which is a new one if r had ended.
func (w *world) retry(r *request) (*request, error) {
	outcome, err := w.broker.RetryRequest(w.ctx, w.admin, r.Tenant, r.id)
	if err == nil {
		w.acknowledged(outcome.Request.ID)
	}
	return &request{r.ask, outcome.Request.ID}, w.acted("retry", r.Name, err)
}

func (w *world) detach(r *request) error {
	w.excuse(r.Name, capacity.ReasonDetached, capacity.ReasonNameTaken)
	_, err := w.broker.DetachRequest(w.ctx, w.admin, r.Tenant, r.id)
	return w.acted("detach", r.Name, err)
}

func (w *world) stored(id string) *capacity.Request {
	w.t.Helper()
	return must(w.api.Request(w.ctx, id))(w.t)
}
