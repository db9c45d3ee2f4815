package spec

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/tree"
)

// declared returns a resource's fields, which may stand bare or in the whole
// declaration of one resource as Pulumi YAML, Terraform JSON or Ansible has it.
// What else a declaration holds, such as a loop, is kept and so refused by name.
func declared(root *tree.Node) []*tree.Node {
	lift := func(fields *tree.Node, wrapping ...string) []*tree.Node {
		others := slices.DeleteFunc(slices.Clone(root.Children), func(member *tree.Node) bool { return slices.Contains(wrapping, member.Key) })
		return append(others, fields.Children...)
	}
	for _, member := range root.Children {
		switch block := sole(sole(member)); {
		case member.Kind != tree.Object:
		case member.Key == "properties" && strings.Contains(root.TextAt("type"), ":"):
			return lift(member, member.Key, "type", "name", "options")
		case member.Key == "resource" && block != nil && strings.HasPrefix(sole(member).Key, "google_"):
			return lift(block, member.Key)
		case strings.HasPrefix(strings.TrimPrefix(member.Key, "google.cloud."), "gcp_"):
			return lift(member, member.Key, "name", "register")
		}
	}
	return root.Children
}

// sole returns the only member of an object if that is an object too, or else nil.
func sole(n *tree.Node) *tree.Node {
	if n == nil || n.Kind != tree.Object || len(n.Children) != 1 || n.Children[0].Kind != tree.Object {
		return nil
	}
	return n.Children[0]
}
