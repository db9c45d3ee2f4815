// Package spec reads Google's resource bodies as people and tools write them,
// and says what they hold, what may change in them and how they have drifted.
// It does no I/O.
//
// [Read] makes a canonical body: Google's REST spelling with sorted keys, and
// with no name, project, location or marker, so that one body serves every
// attempt. The other functions take such a body. Errors are INVALID, with
// paths that are relative to the spec until [Within] prefixes them.
package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// Spec is a spec that has been read.
type Spec struct {
	// Body is canonical: reading it again gives the same bytes.
	Body json.RawMessage
	// Name, Project and Location are what the spec itself said, or "". Project
	// is a project number only when the spec has no id.
	Name, Project, Location string
	// Warnings say what was ignored or assumed.
	Warnings []string
}

// rules are what is particular to one kind.
type rules struct {
	// settle fills in defaults and applies the rules that the schema lacks.
	settle func(*reading, place)
	// measure adds up the most that the body can hold.
	measure func(*measuring, place) error
	// render writes the target and the marker into the body.
	render func(place, capacity.Target, capacity.Marker)
	// accelerator names the scarce thing that the body asks for.
	accelerator func(place) string
	// mutable lists the fields that Google changes in place.
	mutable []string
}

var kinds = map[capacity.Kind]rules{
	capacity.TPUQueuedResource: queuedResourceRules,
	capacity.TPUNode:           nodeRules,
	capacity.Reservation:       reservationRules,
	capacity.NodeTemplate:      nodeTemplateRules,
	capacity.NodeGroup:         nodeGroupRules,
	capacity.DataprocCluster:   clusterRules,
}

func openKind(kind capacity.Kind, body json.RawMessage) (rules, place, error) {
	k, known := kinds[kind]
	if !known {
		return k, place{}, capacity.Invalidf("", "%.80q is not a kind; the kinds are %v", kind, capacity.Kinds())
	}
	if len(body) == 0 {
		return k, place{}, capacity.Invalidf("", "is required; give Google's resource body for a %s", kind)
	}
	root, err := open(body)
	return k, root, err
}

// Read checks a spec in any of the spellings that Berth takes, and makes it canonical.
func Read(kind capacity.Kind, raw json.RawMessage) (*Spec, error) {
	k, root, err := openKind(kind, raw)
	if err != nil {
		return nil, err
	}
	r := &reading{kind: kind}
	r.openRoot(root.Node)
	root.Node = r.object(root.Node, messages[string(kind)], "")
	// A field that could not be read would be reported again as missing.
	if len(r.wrong) == 0 {
		k.settle(r, root)
	}
	if err := capacity.InvalidFields(r.wrong); err != nil {
		return nil, err
	}
	prune(root.Node, messages[string(kind)])
	return &Spec{
		Body: root.canonical(), Name: r.name, Project: cmp.Or(r.project, r.projectNumber), Location: r.location,
		Warnings: r.allWarnings(),
	}, nil
}

// FromResource makes a body of Google's answer, for import and inventory. It
// skips what it does not know, and the rules that bind only a new resource.
func FromResource(kind capacity.Kind, resource json.RawMessage) (json.RawMessage, error) {
	k, root, err := openKind(kind, resource)
	if err != nil {
		return nil, err
	}
	r := &reading{kind: kind, lenient: true, described: true}
	root.Node = r.object(root.Node, messages[string(kind)], "")
	k.settle(r, root)
	prune(root.Node, messages[string(kind)])
	return root.canonical(), nil
}

// prune removes the objects that settling has left empty, as a second reading would.
// It keeps a field of a stored spec that the schema has since lost.
func prune(n *tree.Node, m *message) {
	kept := n.Children[:0]
	for _, member := range n.Children {
		f := cmp.Or(m.find(member.Key), &field{presence: true})
		if f.message != nil && f.shape == single {
			prune(member, f.message)
		} else if f.message != nil {
			for _, entry := range member.Children {
				prune(entry, f.message)
			}
		}
		if member.Scalar() || len(member.Children) > 0 || f.presence {
			kept = append(kept, member)
		}
	}
	n.Children = kept
}

// Within puts a prefix, such as "spec", before the fields that an INVALID
// error names. It returns any other error as it is.
func Within(prefix string, err error) error {
	wrong := fieldsOf(err)
	if len(wrong) == 0 {
		return err
	}
	moved := make([]capacity.FieldError, len(wrong))
	for i, f := range wrong {
		moved[i] = capacity.FieldError{Field: prefix, Message: f.Message}
		if f.Field != "" {
			moved[i].Field += "." + f.Field
		}
	}
	return capacity.InvalidFields(moved)
}

func fieldsOf(err error) []capacity.FieldError {
	if refusal, ok := errors.AsType[*capacity.Error](err); ok && refusal.Code == capacity.Invalid {
		return refusal.Fields
	}
	return nil
}

// Render makes the body that is sent to Google for one target, with the marker
// unless that is zero. It keeps the keys that are no part of Google's resource,
// for the driver to take out: timeouts, a node group's size, and a cluster's
// actionOnFailedPrimaryWorkers.
func Render(body json.RawMessage, t capacity.Target, m capacity.Marker) (json.RawMessage, error) {
	k, root, err := openKind(t.Kind, body)
	if err != nil {
		return nil, fmt.Errorf("render %s: %w", t.Name, err)
	}
	k.render(root, t, m)
	return root.canonical(), nil
}

// Timeout returns the body's timeout for "create", "update" or "delete", or 0.
func Timeout(body json.RawMessage, verb string) time.Duration {
	root, err := open(body)
	if err != nil {
		return 0
	}
	d, _ := time.ParseDuration(root.At("timeouts").TextAt(verb))
	return d
}

// Accelerator names the scarce thing that a body asks for, such as v5litepod-16
// or a3-highgpu-8g. Waits and stockouts are remembered under it.
func Accelerator(kind capacity.Kind, body json.RawMessage) string {
	k, root, err := openKind(kind, body)
	if err != nil {
		return ""
	}
	return k.accelerator(root)
}
