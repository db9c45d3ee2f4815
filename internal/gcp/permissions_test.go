package gcp_test

import (
	"slices"
	"testing"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
)

func TestAKindHasThePermissionOfEachCommandThatItTakes(t *testing.T) {
	for kind, prefix := range map[capacity.Kind]string{queued: "tpu.nodes.", tpu: "tpu.nodes.", dataproc: "dataproc.clusters."} {
		for _, command := range []capacity.Command{capacity.Stop, capacity.Start, capacity.Reset} {
			permission := prefix + string(command)
			if granted := slices.Contains(gcp.AccessFor(kind).Permissions, permission); granted != kind.Supports(command) {
				t.Errorf("%s has %s: %v", kind, permission, granted)
			}
		}
	}
}
