package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/wire"
)

// ImportResource adopts a resource that exists as a request. It changes nothing
// at Google, and is charged whatever policy, quota and budget say.
func (b *Broker) ImportResource(ctx context.Context, c *auth.Caller, tenant string, in wire.Import, params wire.ImportResourceParams) (Outcome, error) {
	return b.transact(ctx, c, tenant, manner{dryRun: params.DryRun}, func(k *requestCall) (*capacity.Request, error) {
		home, err := authorize(k.tx.Rules, c, tenant)
		if err := cmp.Or(err, requireAdmin(c)); err != nil {
			return nil, err
		}
		d, err := readImport(in, home, c.Subject)
		if err != nil {
			return nil, err
		}
		r := k.newRequest(capacity.NewID(requestIDPrefix), d)
		namesakes, err := k.namesakes(ctx, r.Name)
		if err != nil {
			return nil, err
		}
		if err := checkUnmanaged(r, namesakes); err != nil {
			return nil, err
		}
		seen, err := k.inspect(ctx, d)
		if err != nil {
			return nil, err
		}
		r.Judged = capacity.Judged{Subject: c.Subject, Groups: c.Groups, RulesVersion: k.tx.Rules.Version}
		r.Import(k.by(), seen)
		k.tx.Insert(r, namesakes)
		k.created = true
		return r, nil
	})
}

func readImport(in wire.Import, tenant *capacity.Tenant, caller string) (*draft, error) {
	ask, err := readTerms(&wire.RequestInput{Kind: in.Kind, Owner: in.Owner, Protected: cmp.Or(in.Protected, new(true))}, caller)
	if err != nil {
		return nil, err
	}
	d := &draft{kind: capacity.Kind(in.Kind), ask: ask}
	id, ok := parseResourceID(d.kind, in.ID)
	if !ok {
		return nil, capacity.Invalidf("id", "%.200q does not name a %s; write %s, PROJECT/LOCATION/NAME, LOCATION/NAME or NAME", in.ID, d.kind,
			capacity.Target{Place: capacity.Place{Kind: d.kind, Project: "PROJECT", Location: "LOCATION"}, Name: "NAME"}.FullName())
	}
	if isProjectNumber(id.Project) && in.Project != "" {
		id.Project = ""
	}
	if err := cmp.Or(reconcile(&in.Project, id.Project, "project", "id"), reconcile(&in.Location, id.Location, "location", "id")); err != nil {
		return nil, err
	}
	if in.Location == "" {
		return nil, capacity.Invalidf("location", "is required, since id does not say where the resource is")
	}
	if err := spec.CheckLocation(d.kind, in.Location); err != nil {
		return nil, capacity.Invalidf("location", "%v", err)
	}
	d.name, ask.Options = id.Name, []capacity.Option{{Locations: []string{in.Location}, Places: []string{in.Location}}}
	d.project, err = projectOf(tenant, in.Project)
	return d, err
}

// parseResourceID reads a full name, a link that ends in one, or a short form.
func parseResourceID(kind capacity.Kind, id string) (t capacity.Target, ok bool) {
	parts := strings.Split(strings.Trim(strings.TrimSpace(id), "/"), "/")
	switch n := len(parts); {
	case n >= 6:
		full := parts[n-6:]
		t.Project, t.Location = full[1], full[3]
		ok = full[0] == "projects" && slices.Contains([]string{"locations", "zones", "regions"}, full[2]) && full[4] == kind.Collection()
	case n == 3:
		t.Project, t.Location, ok = parts[0], parts[1], true
	case n == 2:
		t.Location, ok = parts[0], true
	default:
		ok = n == 1
	}
	t.Name = parts[len(parts)-1]
	return t, ok && refPattern.MatchString(t.Name) && !isRequestID(t.Name)
}

func checkUnmanaged(r *capacity.Request, namesakes []*capacity.Request) error {
	for _, other := range namesakes {
		if other.Tenant == r.Tenant || sameResource(r, r.Ask, other) {
			return capacity.Errorf(capacity.NameInUse, "%s is the name of %s in tenant %s, which is %s; detach that request or let it end first.",
				r.Name, other.ID, other.Tenant, other.State)
		}
	}
	return nil
}

// inspect reads the resource, and gives the draft its spec and footprint.
func (k *requestCall) inspect(ctx context.Context, d *draft) (capacity.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, googleTimeout)
	defer cancel()
	option := &d.ask.Options[0]
	target := capacity.Target{Name: d.name, Place: capacity.Place{
		Kind: d.kind, Project: d.project.ID, Location: option.Places[0], Identity: d.project.Impersonate,
	}}
	seen, err := k.cloud.Get(ctx, target)
	switch {
	case err != nil:
		return seen, fromGoogle("id", target.FullName(), err)
	case seen.Phase == capacity.PhaseAbsent:
		return seen, capacity.Invalidf("id", "%s was not found at Google; GET /v1/inventory lists what exists", target.FullName())
	case seen.Parent != "":
		return seen, capacity.Errorf(capacity.InUse, "%s is a node of the queued resource %s; import that instead.", d.name, seen.Parent)
	case seen.Phase == capacity.PhaseDead && !d.ask.Protected:
		return seen, capacity.Errorf(capacity.WrongState,
			"%s is %s, so Berth would delete it at once; import it protected, and lift the protection when it may go.", d.name, seen.State)
	}
	if option.Spec, err = spec.FromResource(d.kind, seen.Resource); err == nil {
		err = k.size(ctx, d)
	}
	if capacity.CodeOf(err) == capacity.Invalid {
		return seen, capacity.Invalidf("id", "the size of %s cannot be known: %v", d.name, err)
	}
	return seen, err
}
