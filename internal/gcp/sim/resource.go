package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// resource is one incarnation of a name. Its exported fields go to the state file.
type resource struct {
	Key
	Serial      uint64
	Incarnation string
	Created     time.Time
	State       string
	Initiator   string    `json:",omitempty"` // who suspended a queued resource
	Err         *Error    `json:",omitempty"` // why it is dead
	Owner       string    `json:",omitempty"` // the queued resource that made this node
	Nodes       []string  `json:",omitempty"` // of a queued resource or node group
	Shape       doc       `json:",omitempty"` // a reservation's copy of its instance template
	Work        *work     `json:",omitempty"`
	Expires     time.Time `json:",omitzero"`
	Stops       time.Time `json:",omitzero"`
	Claims      claims

	kind     *kind
	doc      doc
	views    map[string][]byte // doc encoded, by view
	unseen   bool              // the next read may be 404
	due      time.Time
	position int // in the agenda, from 1; 0 when not in it
}

type place struct {
	kind              Kind
	project, location string
}

func (k Key) place() place { return place{k.Kind, k.Project, k.Location} }

func (r *resource) path() string { return r.kind.path(r.Key) }

// counted reports whether somebody asked for r as capacity of its own.
func (r *resource) counted() bool {
	return r.Owner == "" && r.Kind != InstanceTemplate && r.Kind != AutoscalingPolicy
}

// index is where key stands, or would stand, in its place.
func (s *Simulator) index(key Key) (int, bool) {
	return slices.BinarySearchFunc(s.places[key.place()], key.Name, func(r *resource, name string) int { return cmp.Compare(r.Name, name) })
}

func (s *Simulator) find(key Key) *resource {
	if i, found := s.index(key); found {
		return s.places[key.place()][i]
	}
	return nil
}

// nextSerial is the source of every id.
func (s *Simulator) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// scatter turns a serial number into an id that looks like Google's. The time keeps
// ids apart when a restart has lost the latest serial numbers.
func (s *Simulator) scatter(serial uint64) uint64 {
	return (serial*0x9e3779b97f4a7c15+uint64(s.now.UnixNano()))>>2 | 1<<61
}

func (s *Simulator) uuid(serial uint64) string {
	id := s.scatter(serial)
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", id>>32, id>>16&0xffff, id>>4&0xfff, id&0xfff, serial)
}

func (s *Simulator) newResource(key Key, d doc) *resource {
	r := &resource{Key: key, Serial: s.nextSerial(), Created: s.now, kind: s.kinds[key.Kind], doc: d}
	r.Incarnation = fmt.Sprint(s.scatter(r.Serial))
	return r
}

func (s *Simulator) insert(r *resource) {
	i, _ := s.index(r.Key)
	s.places[r.place()] = slices.Insert(s.places[r.place()], i, r)
	if r.counted() {
		s.live++
		s.peak = max(s.peak, s.live)
	}
}

// remove makes r vanish, with its nodes.
func (s *Simulator) remove(r *resource) {
	s.interrupt(r)
	s.claim(r, claims{})
	r.Expires, r.Stops = time.Time{}, time.Time{}
	s.schedule(r)
	i, _ := s.index(r.Key)
	s.places[r.place()] = slices.Delete(s.places[r.place()], i, i+1)
	if r.counted() {
		s.live--
	}
	s.changed()
	if r.Kind == TPUQueuedResource {
		s.removeNodes(r)
	} else if owner := s.owner(r); owner != nil && owner.Work == nil && owner.State == active {
		s.suspend(owner, "USER")
	}
}

// setState also makes a change to r's document visible.
func (s *Simulator) setState(r *resource, state string) {
	r.State = state
	if r.kind.refresh != nil {
		r.kind.refresh(s, r)
	}
	clear(r.views)
	s.changed()
}

// The views of a document, beside the TPU API's versions.
const (
	asStored     = ""
	numericEnums = "int"
)

// view returns r as JSON. The bytes are shared and never change.
func (r *resource) view(view string) []byte {
	if data := r.views[view]; data != nil {
		return data
	}
	if r.views == nil {
		r.views = map[string][]byte{}
	}
	if view == asStored {
		r.views[view] = encode(r.doc)
	} else {
		r.views[view] = encode(r.kind.convert(decode(r.view(asStored)), view))
	}
	return r.views[view]
}

func (k *kind) convert(d doc, view string) doc {
	if view != asStored {
		respellMultislice(d, view)
		k.schema(view).project(d)
	}
	return d
}

// sorted returns the resources in the places that match, by project, location, kind and name.
func (s *Simulator) sorted(match func(place) bool) []*resource {
	var places []place
	for p := range s.places {
		if match(p) {
			places = append(places, p)
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.project, b.project), cmp.Compare(a.location, b.location), cmp.Compare(a.kind, b.kind))
	})
	var out []*resource
	for _, p := range places {
		out = append(out, s.places[p]...)
	}
	return out
}
