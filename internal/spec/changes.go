package spec

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// Changes lists the fields that must change in place to turn one body into
// another. A difference in any other field is INVALID, except in timeouts,
// which Google never sees.
func Changes(kind capacity.Kind, before, after json.RawMessage) ([]string, error) {
	k, from, err := openKind(kind, before)
	if err != nil {
		return nil, err
	}
	to, err := open(after)
	if err != nil {
		return nil, err
	}
	from.Take("timeouts")
	to.Take("timeouts")

	r := &reading{}
	changed := map[string]bool{}
	for _, path := range differences(from.Node, to.Node, messages[string(kind)], "") {
		switch holder := k.mutableField(path); {
		case holder != "":
			changed[holder] = true
		case len(k.mutable) == 0:
			r.fail(path, "Google cannot change a %s in place; submit a new request", kind)
		default:
			r.fail(path, "Google cannot change this in place; submit a new request, or change only %s", strings.Join(k.mutable, ", "))
		}
	}
	if err := capacity.InvalidFields(r.wrong); err != nil {
		return nil, err
	}
	var fields []string
	for _, name := range k.mutable {
		if changed[name] {
			fields = append(fields, name)
		}
	}
	return fields, nil
}

// OverImport reads a body as a new revision of one that FromResource made, and
// which so has all of Google's defaults. What the body leaves out stays as it
// is; what it gives must be mutable, or agree with the resource.
func OverImport(kind capacity.Kind, imported, body, resource json.RawMessage) (json.RawMessage, error) {
	k, root, err := openKind(kind, imported)
	if err != nil {
		return nil, err
	}
	given, err := open(body)
	if err != nil {
		return nil, err
	}
	r := &reading{}
	for _, drift := range Drift(kind, body, resource) {
		if k.mutableField(drift.Field) == "" {
			r.fail(drift.Field, "is %.80q at Google, which cannot change this in place; write that, or submit a new request", shortName(drift.Actual))
		}
	}
	for _, path := range k.mutable {
		if value := given.At(path); value != nil {
			holder := root.Node
			if dot := strings.LastIndexByte(path, '.'); dot >= 0 {
				holder, path = root.Ensure(path[:dot]), path[dot+1:]
			}
			holder.Put(path, value)
		}
	}
	return root.canonical(), capacity.InvalidFields(r.wrong)
}

// mutableField returns the mutable field that the path is or lies in, or "".
func (k rules) mutableField(path string) string {
	for _, name := range k.mutable {
		if rest, ok := strings.CutPrefix(path, name); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return name
		}
	}
	return ""
}

// differences lists the paths at which two objects, either of which may be
// absent, mean something else to Google.
func differences(a, b *tree.Node, m *message, path string) []string {
	var paths []string
	for _, f := range m.fields {
		x, y := a.Member(f.name), b.Member(f.name)
		if x == nil && y == nil {
			continue
		}
		switch at := tree.Join(path, f.name); {
		case f.presence && (x == nil || y == nil), len(x.Items()) != len(y.Items()) && f.shape != single:
			paths = append(paths, at)
		case f.message != nil && f.shape == single:
			paths = append(paths, differences(x, y, f.message, at)...)
		case f.message != nil && f.shape == list:
			for i, item := range x.Items() {
				paths = append(paths, differences(item, y.Children[i], f.message, tree.Index(at, i))...)
			}
		case f.shape != single:
			if !slices.Equal(place{Node: x}.entries(), place{Node: y}.entries()) {
				paths = append(paths, at)
			}
		case !sameValue(f, valueOf(f, x), valueOf(f, y)):
			paths = append(paths, at)
		}
	}
	return paths
}

// entries spells a list or a map for comparison, in an order of its own.
func (p place) entries() []string {
	var all []string
	for _, entry := range p.Items() {
		all = append(all, entry.Key+"="+string(entry.JSON()))
	}
	slices.Sort(all)
	return all
}

// valueOf returns a scalar's text, or what its absence means.
func valueOf(f *field, n *tree.Node) string {
	switch {
	case n != nil:
		return n.Text
	case f.typ == Bool:
		return "false"
	case f.typ == Int32 || f.typ == Int64 || f.typ == Double:
		return "0"
	}
	return ""
}

// sameValue takes a short name or a partial link as equal to a link that ends in it.
func sameValue(f *field, a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return a == b || a != "" && f.typ == String && f.name != "description" && strings.HasSuffix(b, "/"+a)
}
