package gcp

import (
	"cmp"
	"encoding/json"

	"github.com/berth/berth/internal/capacity"
)

var computePhases = phases{
	"CREATING": capacity.PhaseCreating,
	"READY":    capacity.PhaseReady,
	"DELETING": capacity.PhaseDeleting,
	"INVALID":  capacity.PhaseDead,
}

// observeCompute reads a reservation, a node template or a node group. None of
// them has labels, so the marker ends the description.
func observeCompute(resource json.RawMessage) (capacity.Observation, error) {
	r, err := decode[struct {
		Name, Zone, Region, Description, StatusMessage string
		ID, Status                                     text
		CreationTimestamp, DeleteAtTime                instant
		DeleteAfterDuration                            span
	}](resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	o := capacity.Observation{
		Name: r.Name, Location: shortName(cmp.Or(r.Zone, r.Region)),
		Phase: computePhases.of(r.Status), State: string(r.Status),
		Incarnation:  cmp.Or(string(r.ID), r.CreationTimestamp.id()),
		SelfDeleteAt: capacity.Earliest(r.DeleteAtTime.Time, r.CreationTimestamp.plus(r.DeleteAfterDuration)),
	}
	_, o.Marker = capacity.MarkerInDescription(r.Description)
	if o.Phase == capacity.PhaseDead {
		o.Loss = capacity.ReasonCloudError
		if r.StatusMessage != "" {
			o.Failure = fault{api: computeAPI, message: r.StatusMessage}.failure()
		}
	}
	return record(o, resource)
}

// optional leaves an empty parameter out, where the SDK would send it empty.
func optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
