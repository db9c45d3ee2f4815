package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// maxItems is the most entries that a list or a map in a spec may have.
const maxItems = 1000

// reading is one pass over a spec, which gathers all that is wrong with it.
type reading struct {
	kind capacity.Kind
	// lenient is for Google's own answers, in which nothing is an error.
	lenient bool
	// described is set when the spec has fields that only Google writes, and
	// so may have other marks of a read that a create would refuse.
	described bool

	name, project, projectNumber, location string

	wrong             []capacity.FieldError
	warnings          []string
	outputs, settings []string
}

func (r *reading) fail(path, format string, args ...any) {
	if !r.lenient && len(r.wrong) < tree.MaxErrors {
		r.wrong = append(r.wrong, capacity.FieldError{Field: path, Message: fmt.Sprintf(format, args...)})
	}
}

// check records the fields of an INVALID error.
func (r *reading) check(err error) {
	for _, wrong := range fieldsOf(err) {
		r.fail(wrong.Field, "%s", wrong.Message)
	}
}

func (r *reading) warn(format string, args ...any) {
	if !r.lenient && len(r.warnings) < tree.MaxErrors {
		r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
	}
}

// allWarnings names what was dropped, but never its value: that may be a key.
func (r *reading) allWarnings() []string {
	var all []string
	for _, dropped := range []struct {
		why   string
		paths []string
	}{{"Ignored what only Google writes", r.outputs}, {"Ignored another tool's settings and credentials", r.settings}} {
		if more := len(dropped.paths) - 2*tree.MaxErrors; more > 0 {
			dropped.paths = append(dropped.paths[:2*tree.MaxErrors], fmt.Sprintf("and %d more", more))
		}
		if len(dropped.paths) > 0 {
			all = append(all, dropped.why+": "+strings.Join(dropped.paths, ", ")+".")
		}
	}
	return append(all, r.warnings...)
}

// exclusive refuses two fields of which Google takes one.
func (r *reading) exclusive(parent place, first, second string) {
	if parent.has(first) && parent.has(second) {
		r.fail(parent.at(first).path, "cannot be set together with %s; remove one of them", second)
		r.fail(parent.at(second).path, "cannot be set together with %s; remove one of them", first)
	}
}

// prefer is exclusive for two fields that Google shows side by side. From a
// described resource it drops the second.
func (r *reading) prefer(parent place, kept, dropped string) {
	if r.described && parent.has(kept) && parent.Take(dropped) != nil {
		r.warn("Ignored %s, which Google shows beside %s but does not take with it.", parent.at(dropped).path, kept)
	}
	r.exclusive(parent, dropped, kept)
}

// require reports whether a field is there, and refuses its absence.
func (r *reading) require(parent place, path, remedy string) bool {
	if !parent.has(path) {
		r.fail(parent.at(path).path, "is required; %s", remedy)
	}
	return parent.has(path)
}

// object rewrites n as the message, in Google's spelling.
func (r *reading) object(n *tree.Node, m *message, path string) *tree.Node {
	if n = unblock(n); n.Kind != tree.Object {
		r.fail(path, "%s", n.Mismatch("an object"))
		return nil
	}
	out := &tree.Node{Kind: tree.Object, Children: make([]*tree.Node, 0, len(n.Children))}
	for _, member := range n.Children {
		if len(r.wrong) >= tree.MaxErrors {
			break
		}
		f := m.find(member.Key)
		if f == nil {
			if !r.lenient {
				r.fail(tree.Join(path, member.Key), "%s", tree.Unknown(member.Key, m.names()))
			}
			continue
		}
		at, typed := tree.Join(path, f.name), member.Key
		value := r.member(member, f, at)
		if value == nil {
			continue
		}
		if earlier := out.Member(f.name); earlier != nil && !bytes.Equal(place{Node: earlier}.canonical(), place{Node: value}.canonical()) {
			r.fail(at, "is given a second time, as %.80s, with another value; keep one", typed)
		}
		out.Put(f.name, value)
	}
	return out
}

// member returns a field's canonical value, or nil if it has none.
func (r *reading) member(n *tree.Node, f *field, path string) *tree.Node {
	if n.Kind == tree.Null && f.message != nil && len(f.message.fields) == 0 {
		r.warn("Ignored %s, which is null; write %s: {} to ask for it.", path, f.name)
	}
	if f.reshape != nil {
		n = f.reshape(n)
	}
	if blank(n) {
		return nil
	}
	switch f.use {
	case output:
		r.described = true
		r.outputs = append(r.outputs, path)
		return nil
	case foreign:
		r.settings = append(r.settings, path)
		return nil
	case unsendable:
		if n.Kind == tree.Object && len(n.Children) == 0 {
			return nil
		}
		r.fail(path, "Google's Go SDK cannot send this field, so Berth cannot take it; %s", cmp.Or(replacements[f.name], "remove it"))
		return nil
	case identity:
		r.identify(f.name, n, path)
		return nil
	case writable:
	}
	var value *tree.Node
	if f.shape == single {
		value = r.value(n, f, path)
	} else {
		value = r.collection(n, f, path)
	}
	if value == nil || !value.Scalar() && len(value.Children) == 0 && !f.presence {
		return nil
	}
	return value
}

// blank reports whether n is one of the ways in which tools write "not set".
func blank(n *tree.Node) bool {
	return n.Kind == tree.Null || n.Kind == tree.String && n.Text == "" || n.Kind == tree.List && len(n.Children) == 0
}

func (r *reading) collection(n *tree.Node, f *field, path string) *tree.Node {
	out, entries := &tree.Node{Kind: tree.List}, n.Children
	switch {
	case f.shape == userMap && n.Kind != tree.Object:
		r.fail(path, "must be an object of keys and values, not %s", n.Kind)
		return nil
	case f.shape == userMap:
		out.Kind = tree.Object
	case n.Kind == tree.Object && len(n.Children) == 0:
		return nil
	case n.Kind != tree.List:
		entries = []*tree.Node{n}
	}
	if len(entries) > maxItems && !r.lenient {
		r.fail(path, "has %d entries; the most is %d", len(entries), maxItems)
		return nil
	}
	for i, entry := range entries {
		key, at := entry.Key, tree.Index(path, i)
		if f.shape == userMap {
			at = tree.Join(path, key)
		}
		if entry.Kind == tree.Null {
			r.fail(at, `has no value; give it one, such as "", or remove it`)
		} else if value := r.value(entry, f, at); value != nil {
			value.Key = key
			out.Children = append(out.Children, value)
		}
	}
	return out
}

func (r *reading) value(n *tree.Node, f *field, path string) *tree.Node {
	switch {
	case f.message != nil:
		return r.object(n, f.message, path)
	case f.typ == Enum:
		return r.enum(n, f, path)
	}
	value, wanted := readScalar(n, f.typ)
	if value == nil {
		r.fail(path, "%s", n.Mismatch(wanted))
	}
	return value
}

func (r *reading) enum(n *tree.Node, f *field, path string) *tree.Node {
	i := slices.IndexFunc(f.values, func(v enumValue) bool { return v.name == n.Text })
	if i < 0 && n.Text != "" {
		folded := fold(n.Text)
		i = slices.IndexFunc(f.values, func(v enumValue) bool { return v.number == n.Text || fold(v.name) == folded })
	}
	switch {
	case i < 0 && r.lenient && n.Scalar():
		return text(n.Text)
	case i < 0:
		r.fail(path, "%s", n.Mismatch("one of "+strings.Join(f.enumNames(false), ", ")))
		return nil
	case f.values[i].unspecified():
		return nil
	case f.values[i].unsendable:
		r.fail(path, "Google's Go SDK cannot send %s, so Berth cannot take it; remove it", f.values[i].name)
	}
	return text(f.values[i].name)
}
