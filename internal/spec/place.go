package spec

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// place is a value in a canonical body together with its path, so that an
// error can name it. Its Node is nil where the body has nothing.
type place struct {
	*tree.Node
	path string
}

// open parses a JSON object.
func open(body json.RawMessage) (place, error) {
	root, err := tree.Parse(body, tree.JSON)
	if err != nil {
		return place{}, capacity.Invalidf("", "%v", err)
	}
	if root.Kind != tree.Object {
		return place{}, capacity.Invalidf("", "%s", root.Mismatch("an object"))
	}
	return place{Node: root}, nil
}

func (p place) canonical() json.RawMessage {
	p.Sort()
	return p.JSON()
}

func (p place) at(path string) place { return place{p.At(path), tree.Join(p.path, path)} }

func (p place) has(path string) bool { return p.At(path) != nil }

func (p place) ensure(path string) place { return place{p.Ensure(path), tree.Join(p.path, path)} }

// each returns the items of the list, or the members of the map, at a path.
func (p place) each(path string) []place {
	parent := p.at(path)
	children := make([]place, len(parent.Items()))
	for i, child := range parent.Items() {
		if parent.Kind == tree.List {
			children[i] = place{child, tree.Index(parent.path, i)}
		} else {
			children[i] = place{child, tree.Join(parent.path, child.Key)}
		}
	}
	return children
}

func (p place) text() string {
	if p.Node == nil {
		return ""
	}
	return p.Text
}

func (p place) count(path string) int64 {
	value, _ := p.At(path).Int()
	return value
}

func (p place) is(path string) bool { return p.TextAt(path) == "true" }

func (p place) invalid(format string, args ...any) error {
	return capacity.Invalidf(p.path, format, args...)
}

// shorten cuts the URL at a path down to its last segment.
func (p place) shorten(path string) {
	if n := p.At(path); n != nil {
		n.Text = shortName(n.Text)
	}
}

// expand puts a prefix before the value at a path, if that is a bare name.
func (p place) expand(path, prefix string) {
	if n := p.At(path); n != nil && !strings.Contains(n.Text, "/") {
		n.Text = prefix + n.Text
	}
}

func text(value string) *tree.Node { return &tree.Node{Kind: tree.String, Text: value} }

func number(value int64) *tree.Node {
	return &tree.Node{Kind: tree.Number, Text: strconv.FormatInt(value, 10)}
}
