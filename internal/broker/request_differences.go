package broker

import (
	"fmt"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

const (
	maxDifferences    = 100
	maxDifferenceText = 1000
)

// differences lists, for approvers, the fields in which the change differs
// from the request as it stands.
func differences(r *capacity.Request, change *capacity.Change) []capacity.Difference {
	changes := changedFields(unlisted(treeOf(inputOf(r, r.Ask))), unlisted(treeOf(inputOf(r, change.Ask))))
	if change.Extension != r.Extension {
		changes = append(changes, wire.FieldChange{Field: "extension", From: durationForm(r.Extension), To: durationForm(change.Extension)})
	}
	if more := len(changes) - maxDifferences; more > 0 {
		changes = append(changes[:maxDifferences], wire.FieldChange{Field: "...", To: fmt.Sprintf("%d more fields; read the whole request", more)})
	}
	return each(changes, func(c wire.FieldChange) capacity.Difference {
		return capacity.Difference{Field: c.Field, From: abridge(c.From), To: abridge(c.To)}
	})
}

// unlisted makes each item of a list of objects a member of its own, as in
// nodeSpec[0], so that a change deep inside it is named.
func unlisted(object *tree.Node) *tree.Node {
	var members []*tree.Node
	for _, member := range object.Children {
		if member.Kind != tree.List || len(member.Children) == 0 || member.Children[0].Kind != tree.Object {
			members = append(members, unlisted(member))
			continue
		}
		for i, item := range member.Children {
			item.Key = tree.Index(member.Key, i)
			members = append(members, unlisted(item))
		}
	}
	object.Children = members
	return object
}

func abridge(text string) string {
	if short := fmt.Sprintf("%.*s", maxDifferenceText, text); short != text {
		return short + "..."
	}
	return text
}
