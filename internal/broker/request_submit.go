package broker

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tracing"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// CreateRequest submits the request in the body, which is a wire.RequestInput.
// A repeat of an unfinished request answers with that request.
func (b *Broker) CreateRequest(ctx context.Context, c *auth.Caller, tenant string, body *tree.Node, params wire.CreateRequestParams) (Outcome, error) {
	how, err := keyed(params.IdempotencyKey, "create", body)
	if err != nil {
		return Outcome{}, err
	}
	how.dryRun = params.DryRun
	return b.transact(ctx, c, tenant, how, func(k *requestCall) (*capacity.Request, error) {
		d, err := k.readBody(ctx, body, "", nil)
		if err != nil {
			return nil, err
		}
		return k.submit(ctx, d)
	})
}

// readBody makes a draft of a body. The name is the one in the URL, if any.
func (k *requestCall) readBody(ctx context.Context, body *tree.Node, name string, current *capacity.Request) (*draft, error) {
	tenant, err := tenantToSubmitIn(k.caller, k.tx.Rules, k.tenant)
	if err != nil {
		return nil, err
	}
	in, err := k.readInput(ctx, body, current)
	if err != nil {
		return nil, err
	}
	if err := reconcile(&in.Name, name, "name", "the URL"); err != nil {
		return nil, err
	}
	return readDraft(in, tenant, k.caller.Subject, current)
}

// generatedTail is how much of an id, from its random end, makes a name.
const generatedTail = 10

func (k *requestCall) submit(ctx context.Context, d *draft) (*capacity.Request, error) {
	id := capacity.NewID(requestIDPrefix)
	if d.name == "" {
		d.name = "berth-" + id[len(id)-generatedTail:]
	}
	if err := d.checkName(); err != nil {
		return nil, err
	}
	r := k.newRequest(id, d)
	unsized := checkTimes(d.ask, &capacity.Ask{}, k.tx.Now)
	if unsized == nil {
		unsized = k.size(ctx, d)
	}
	refusal := unsized
	change := &capacity.Change{Ask: d.ask}
	if refusal == nil {
		refusal = k.vet(ctx, r, change, d.templates)
	}
	if refusal != nil && capacity.CodeOf(refusal) == "" {
		return nil, refusal
	}

	// A first try counts on the name being free, which the commit checks. But a
	// repeat is answered with its request even if a new one would be refused.
	var namesakes []*capacity.Request
	if refusal != nil || k.dryRun || k.tx.Retry > 0 {
		var err error
		if namesakes, err = k.namesakes(ctx, r.Name); err != nil {
			return nil, err
		}
		for _, other := range namesakes {
			if other.Tenant == r.Tenant && !other.Outgoing() && d.repeats(other) {
				k.budgetWarning = nil
				return other, nil
			}
		}
		if unsized != nil {
			return nil, unsized
		}
		if r.After, err = predecessors(r, d.ask, namesakes); err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	r.After = append(r.After, unready(d.templates)...)
	r.Approval, r.Judged = change.Approval, change.Judged
	r.Trace = tracing.Parent(ctx)
	r.Submit(k.by())
	k.tx.Insert(r, namesakes)
	k.created = true
	return r, nil
}

func (k *requestCall) newRequest(id string, d *draft) *capacity.Request {
	r := &capacity.Request{ID: id, Tenant: k.tenant, Name: d.name, Kind: d.kind, Project: d.project.ID, CreatedAt: k.tx.Now, Ask: d.ask}
	r.Authors, r.Warnings = authorsOf(k.caller), d.warnings
	return r
}

// namesakes reads the unfinished requests of that name in every tenant, newest first.
func (k *requestCall) namesakes(ctx context.Context, name string) ([]*capacity.Request, error) {
	ids, err := k.tx.Namesakes(ctx, name)
	if err != nil {
		return nil, err
	}
	namesakes, err := k.tx.Requests(ctx, ids)
	return slices.DeleteFunc(namesakes, func(r *capacity.Request) bool { return r.State.Final() }), err
}

// predecessors returns the namesakes that the request must queue behind, or
// NAME_IN_USE if one that stands in its way is not on its way out.
func predecessors(r *capacity.Request, ask *capacity.Ask, namesakes []*capacity.Request) ([]string, error) {
	var ids []string
	for _, other := range namesakes {
		switch {
		case other.ID == r.ID || other.Tenant != r.Tenant && !sameResource(r, ask, other):
		case other.Outgoing():
			ids = append(ids, other.ID)
		case other.Tenant == r.Tenant:
			return nil, capacity.Errorf(capacity.NameInUse,
				"%s is the name of %s, which is %s and asks for something else; change it with PUT, release it, or choose another name.",
				r.Name, other.ID, other.State)
		default:
			return nil, capacity.Errorf(capacity.NameInUse, "The name %s is in use in project %s; choose another.", r.Name, r.Project)
		}
	}
	return ids, nil
}

// sameResource reports whether a request with that ask, and its namesake, could
// come to mean one resource at Google.
func sameResource(r *capacity.Request, ask *capacity.Ask, namesake *capacity.Request) bool {
	if r.Kind != namesake.Kind || r.Project != namesake.Project {
		return false
	}
	places := map[string]bool{}
	for _, c := range namesake.Ask.Candidates() {
		places[c.Location] = true
	}
	return slices.ContainsFunc(ask.Candidates(), func(c capacity.Candidate) bool { return places[c.Location] })
}

// unready returns the ids of the templates that a node group must wait for.
func unready(templates []*capacity.Request) []string {
	var ids []string
	for _, template := range templates {
		if template.State != capacity.Active && !slices.Contains(ids, template.ID) {
			ids = append(ids, template.ID)
		}
	}
	return ids
}
