package broker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Stored is something that admins or owners keep, such as a pool, with its version.
type Stored[T any] struct {
	Value T
	// ETag covers what a PUT sets, and not what reading adds, such as use.
	ETag string
	// Created is set by the PUT that made it.
	Created bool
}

func stored[T any](value T, created bool) Stored[T] {
	return Stored[T]{Value: value, ETag: etagOf(value), Created: created}
}

func etagOf[T any](form T) string {
	doc, _ := json.Marshal(form) // Wire types always encode.
	sum := sha256.Sum256(doc)
	return fmt.Sprintf(`"%x"`, sum[:12])
}

// checkVersion compares an If-Match header with the current form, which is nil
// when there is none.
func checkVersion[T any](ifMatch string, current *T) error {
	if ifMatch == "" {
		return nil
	}
	if current == nil {
		return capacity.Errorf(capacity.PreconditionFailed, "It does not exist; leave out If-Match to create it.")
	}
	if matchesETag(ifMatch, etagOf(current)) {
		return nil
	}
	return capacity.Errorf(capacity.PreconditionFailed, "It has changed since you read it; read it again and use the new ETag.")
}

// matchesETag reports whether an If-Match header lists the ETag. A proxy may
// have made the tag weak, or a shell taken its quotes.
func matchesETag(ifMatch, etag string) bool {
	for tag := range strings.SplitSeq(ifMatch, ",") {
		if tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`); tag == "*" || tag == strings.Trim(etag, `"`) {
			return true
		}
	}
	return false
}

// object names something that admins or owners keep. Its tenant is the one in
// whose audit trail it stands, and is empty for the platform's.
type object struct{ kind, tenant, name string }

func (o object) missing() error {
	return capacity.Errorf(capacity.NotFound, "There is no %s %.100q; check the name against the list.", o.kind, o.name)
}

// checkDelete refuses to delete what is absent or has changed.
func checkDelete[T any](o object, ifMatch string, current *T) error {
	if current == nil {
		return o.missing()
	}
	return checkVersion(ifMatch, current)
}

// audited is a transaction that changes objects, each with its audit event.
// Single calls and a whole configuration go through the same methods of it.
type audited struct {
	tx          *store.Tx
	actor       string
	differences []wire.ConfigDifference
	// changed is set once there is something to commit.
	changed bool
}

// errRolledBack ends a transaction that has succeeded and must write nothing.
var errRolledBack = errors.New("rolled back")

// editAccess runs a change to members, templates, tokens, webhooks or admins,
// which admission does not depend on. The tenant is empty for the platform's.
func (b *Broker) editAccess(ctx context.Context, c *auth.Caller, tenant string, fn func(*audited) error) error {
	return b.store.Do(ctx, c.RulesVersion, func(tx *store.Tx) error {
		if tenant != "" && tx.Rules.Tenants[tenant] == nil {
			return noTenant(tenant)
		}
		tx.LockAccess(tenant)
		return fn(&audited{tx: tx, actor: c.Subject})
	})
}

// differs reports whether an object changes from one form to the other, and if
// so records that. A nil form is an absent object.
func differs[T any](a *audited, o object, before, after *T) bool {
	was, is := treeOf(before), treeOf(after)
	if string(was.JSON()) == string(is.JSON()) {
		return false
	}
	difference := wire.ConfigDifference{Action: wire.ConfigActionUpdate, Type: o.kind, Name: o.name, Changes: changedFields(was, is)}
	if o.kind != "tenant" {
		difference.Tenant = o.tenant
	}
	switch {
	case before == nil:
		difference.Action = wire.ConfigActionCreate
	case after == nil:
		difference.Action = wire.ConfigActionDelete
	}
	a.differences = append(a.differences, difference)
	a.audit(o, string(difference.Action)+"d", auditMessage(difference))
	return true
}

func (a *audited) audit(o object, happened, message string) {
	a.changed = true
	a.tx.Audit(capacity.Event{Type: capacity.EventType(o.kind + "." + happened), Actor: a.actor, Tenant: o.tenant, Subject: o.name, Message: message})
}

func auditMessage(d wire.ConfigDifference) string {
	verb := map[wire.ConfigAction]string{wire.ConfigActionCreate: "Created", wire.ConfigActionUpdate: "Changed", wire.ConfigActionDelete: "Deleted"}[d.Action]
	message := verb + " " + d.Type + " " + d.Name
	// A template holds a spec, and a spec may hold secrets.
	if d.Type == "template" || d.Action == wire.ConfigActionDelete || len(d.Changes) == 0 {
		return message + "."
	}
	return message + ": " + strings.Join(each(d.Changes, func(c wire.FieldChange) string {
		if d.Action == wire.ConfigActionCreate {
			return c.Field + " " + c.To
		}
		return c.Field + " from " + cmp.Or(c.From, "nothing") + " to " + cmp.Or(c.To, "nothing")
	}), "; ") + "."
}

// treeOf returns a form with its keys sorted, or null.
func treeOf[T any](form *T) *tree.Node {
	doc, _ := json.Marshal(form) // Wire types always encode.
	node, err := tree.Parse(doc, tree.JSON)
	if err != nil {
		// Too deep to walk: it is compared as one value.
		return &tree.Node{Kind: tree.String, Text: string(doc)}
	}
	node.Sort()
	return node
}

// changedFields lists, sorted, the leaves that differ. A list is one leaf.
func changedFields(before, after *tree.Node) []wire.FieldChange {
	was, is := map[string]string{}, map[string]string{}
	addLeaves(was, "", before)
	addLeaves(is, "", after)
	all := maps.Clone(was)
	maps.Copy(all, is)
	changes := []wire.FieldChange{}
	for _, field := range slices.Sorted(maps.Keys(all)) {
		if was[field] != is[field] && !slices.Contains([]string{"", "name", "subject", "tenant"}, field) {
			changes = append(changes, wire.FieldChange{Field: field, From: was[field], To: is[field]})
		}
	}
	return changes
}

func addLeaves(leaves map[string]string, path string, n *tree.Node) {
	switch {
	case n.Kind == tree.Object && len(n.Children) > 0:
		for _, member := range n.Children {
			addLeaves(leaves, tree.Join(path, member.Key), member)
		}
	case n.Scalar():
		leaves[path] = n.Text
	case n.Kind == tree.Object || len(n.Children) > 0:
		leaves[path] = string(n.JSON())
	}
}

// formOf converts a value that may be absent.
func formOf[T, Form any](value *T, form func(T) Form) *Form {
	if value == nil {
		return nil
	}
	return new(form(*value))
}
