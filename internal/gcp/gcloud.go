package gcp

import "github.com/berth/berth/internal/capacity"

// DeleteCommand returns the words of the gcloud command that deletes a resource.
func DeleteCommand(t capacity.Target) []string {
	words := map[capacity.Kind][]string{
		capacity.TPUQueuedResource: {"gcloud", "compute", "tpus", "queued-resources", "delete", "--force"},
		capacity.TPUNode:           {"gcloud", "compute", "tpus", "tpu-vm", "delete"},
		capacity.Reservation:       {"gcloud", "compute", "reservations", "delete"},
		capacity.NodeTemplate:      {"gcloud", "compute", "sole-tenancy", "node-templates", "delete"},
		capacity.NodeGroup:         {"gcloud", "compute", "sole-tenancy", "node-groups", "delete"},
		capacity.DataprocCluster:   {"gcloud", "dataproc", "clusters", "delete"},
	}[t.Kind]
	scope := "--zone="
	if t.Kind.Regional() {
		scope = "--region="
	}
	return append(words, t.Name, "--project="+t.Project, scope+t.Location)
}
