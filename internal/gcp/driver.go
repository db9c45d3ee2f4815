package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// driver is what every kind has. Its methods return Google's answer unread: an
// operation for a mutation, a resource for get, and a page for list.
type driver interface {
	create(ctx context.Context, t capacity.Target, body tree, requestID string) (json.RawMessage, error)
	get(ctx context.Context, t capacity.Target) (json.RawMessage, error)
	list(ctx context.Context, p capacity.Place, pageToken string) (json.RawMessage, error)
	delete(ctx context.Context, t capacity.Target, seen capacity.Observation, requestID string) (json.RawMessage, error)
	observe(resource json.RawMessage) (capacity.Observation, error)
}

// completer is a driver that needs more reads to describe a resource in full.
// It leaves out what it cannot read. The spec is nil when it is not known.
type completer interface {
	complete(ctx context.Context, t capacity.Target, spec json.RawMessage, o *capacity.Observation)
}

// completeTimeout keeps reads that Get can do without from using up its deadline.
const completeTimeout = 5 * time.Second

// updater is a driver whose kind can change in place. update returns
// errSettled when no call is needed.
type updater interface {
	update(ctx context.Context, c change) (json.RawMessage, error)
}

// commander is a driver whose kind takes commands.
type commander interface {
	command(ctx context.Context, t capacity.Target, seen capacity.Observation, c capacity.Command, requestID string) (json.RawMessage, error)
}

func (c *Cloud) driver(p capacity.Place, names ...string) (driver, error) {
	if err := checkSegments(append(names, p.Project, p.Location)...); err != nil {
		return nil, err
	}
	switch p.Kind {
	case capacity.TPUQueuedResource:
		return queuedResources{c}, nil
	case capacity.TPUNode:
		return tpuNodes{c}, nil
	case capacity.Reservation:
		return reservations{c}, nil
	case capacity.NodeTemplate:
		return nodeTemplates{c}, nil
	case capacity.NodeGroup:
		return nodeGroups{c}, nil
	case capacity.DataprocCluster:
		return clusters{c}, nil
	}
	return nil, failuref(capacity.Refused, "%q is not a kind of resource that Berth knows", p.Kind)
}

// checkSegments keeps a name from steering a call to another resource.
func checkSegments(segments ...string) error {
	for _, segment := range segments {
		if strings.Trim(segment, ".") == "" || strings.ContainsAny(segment, "/?#") {
			return failuref(capacity.Refused, "%q cannot be part of a resource's name", segment)
		}
	}
	return nil
}

// Create asks Google for the resource that a rendered spec describes.
func (c *Cloud) Create(ctx context.Context, t capacity.Target, body json.RawMessage, requestID string) (capacity.Operation, error) {
	d, err := c.driver(t.Place, t.Name)
	if err != nil {
		return capacity.Operation{}, err
	}
	fields, err := readBody(body)
	if err != nil {
		return capacity.Operation{}, err
	}
	return operationOf(t, verbCreate)(d.create(ctx, t, fields, requestID))
}

// Get reads a resource and its nodes. One that is not there is PhaseAbsent,
// and no error.
func (c *Cloud) Get(ctx context.Context, t capacity.Target) (capacity.Observation, error) {
	return c.GetKnown(ctx, t, nil)
}

// GetKnown is Get for a resource whose spec is known, which can save a call.
func (c *Cloud) GetKnown(ctx context.Context, t capacity.Target, spec json.RawMessage) (capacity.Observation, error) {
	d, err := c.driver(t.Place, t.Name)
	if err != nil {
		return capacity.Observation{}, err
	}
	resource, err := d.get(ctx, t)
	if classOf(err) == capacity.Missing {
		return capacity.Observation{Name: t.Name, Location: t.Location, Phase: capacity.PhaseAbsent}, nil
	}
	if err != nil {
		return capacity.Observation{}, err
	}
	o, err := d.observe(resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	o.Location = cmp.Or(o.Location, t.Location)
	if more, ok := d.(completer); ok {
		ctx, cancel := context.WithTimeout(ctx, completeTimeout)
		defer cancel()
		more.complete(ctx, t, spec, &o)
	}
	return o, nil
}

// Delete asks Google to delete the resource that was seen, with its nodes.
func (c *Cloud) Delete(ctx context.Context, t capacity.Target, seen capacity.Observation, requestID string) (capacity.Operation, error) {
	d, err := c.driver(t.Place, t.Name)
	if err != nil {
		return capacity.Operation{}, err
	}
	return operationOf(t, verbDelete)(d.delete(ctx, t, seen, requestID))
}

// change is a resource, and the fields to bring in line with a rendered spec.
type change struct {
	capacity.Target
	seen      capacity.Observation
	body      tree
	fields    []string
	requestID string
}

func (c change) covers(field string) bool { return slices.Contains(c.fields, field) }

var errSettled = errors.New("nothing is left to change")

// Update makes at most one mutation that brings the fields of what was seen
// toward a rendered spec. Call it again, with a fresh observation and a fresh
// requestID, until it reports neither a call nor an error.
func (c *Cloud) Update(ctx context.Context, t capacity.Target, seen capacity.Observation, body json.RawMessage, fields []string, requestID string) (op capacity.Operation, called bool, err error) {
	d, err := c.driver(t.Place, t.Name)
	if err != nil || len(fields) == 0 {
		return op, false, err
	}
	u, ok := d.(updater)
	if !ok {
		return op, false, failuref(capacity.Refused, "Google cannot change a %s in place", t.Kind)
	}
	wanted, err := readBody(body)
	if err != nil {
		return op, false, err
	}
	answer, err := u.update(ctx, change{t, seen, wanted, fields, requestID})
	if errors.Is(err, errSettled) {
		return op, false, nil
	}
	op, err = operationOf(t, verbUpdate)(answer, err)
	return op, true, err
}

// Command stops, starts or resets a resource.
func (c *Cloud) Command(ctx context.Context, t capacity.Target, seen capacity.Observation, command capacity.Command, requestID string) (capacity.Operation, error) {
	d, err := c.driver(t.Place, t.Name)
	if err != nil {
		return capacity.Operation{}, err
	}
	target, ok := d.(commander)
	known := command == capacity.Stop || command == capacity.Start || command == capacity.Reset
	if !ok || !known || !t.Kind.Supports(command) {
		return capacity.Operation{}, failuref(capacity.Refused, "Google cannot %s a %s", command, t.Kind)
	}
	return operationOf(t, verb(command))(target.command(ctx, t, seen, command, requestID))
}
