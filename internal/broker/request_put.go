package broker

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// RequestETag is the ETag of a request at that revision.
func RequestETag(id string, revision int) string {
	return `"` + id + "." + strconv.Itoa(revision) + `"`
}

// PutRequest creates the request of that name, leaves it as it is, or changes
// it in place. The body is a wire.RequestInput; one with neither spec nor
// template changes only the fields that it has.
func (b *Broker) PutRequest(ctx context.Context, c *auth.Caller, tenant, ref string, body *tree.Node, params wire.PutRequestParams) (Outcome, error) {
	return b.put(ctx, c, tenant, ref, body, params.IfMatch, manner{dryRun: params.DryRun})
}

// EditRequest is PutRequest for a body that was filled in from the request. Its
// template, which may have changed or gone since, is not merged in again.
func (b *Broker) EditRequest(ctx context.Context, c *auth.Caller, tenant, ref string, body *tree.Node, params wire.PutRequestParams) (Outcome, error) {
	return b.put(ctx, c, tenant, ref, body, params.IfMatch, manner{dryRun: params.DryRun, filledIn: true})
}

func (b *Broker) put(ctx context.Context, c *auth.Caller, tenant, ref string, body *tree.Node, ifMatch string, how manner) (Outcome, error) {
	return b.transact(ctx, c, tenant, how, func(k *requestCall) (*capacity.Request, error) {
		if _, err := tenantToSubmitIn(c, k.tx.Rules, tenant); err != nil {
			return nil, err
		}
		r, err := visibleRequest(ctx, k.tx, c, tenant, ref)
		if err != nil && (isRequestID(ref) || !errors.Is(err, store.ErrNoRequest)) {
			return nil, err
		}
		if r != nil && !isRequestID(ref) && (r.State.Final() || r.Outgoing() && !k.reassigns(ctx, body, r)) {
			r = nil
		}
		if err := checkRevision(ifMatch, r); err != nil {
			return nil, err
		}
		if r == nil {
			d, err := k.readBody(ctx, body, ref, nil)
			if err != nil {
				return nil, err
			}
			return k.submit(ctx, d)
		}
		if err := mayChange(c, r); err != nil {
			return nil, err
		}
		d, err := k.readBody(ctx, body, r.Name, r)
		if err != nil {
			return nil, err
		}
		k.tx.Save(r)
		return r, k.change(ctx, r, d)
	})
}

// checkRevision takes the ETag, or the bare revision, of a request that may be nil.
func checkRevision(ifMatch string, r *capacity.Request) error {
	if ifMatch == "" {
		return nil
	}
	if r == nil {
		return capacity.Errorf(capacity.PreconditionFailed, "There is no unfinished request of that name; drop If-Match to create it.")
	}
	if matchesETag(ifMatch, RequestETag(r.ID, r.Revision)) || matchesETag(ifMatch, strconv.Itoa(r.Revision)) {
		return nil
	}
	return capacity.Errorf(capacity.PreconditionFailed, "%s has changed and is at revision %d; read it again, and send its ETag.", r.Name, r.Revision)
}

// reassigns reports whether the body is meant for a request on its way out,
// to lift its protection or hand it over, and not for a successor.
func (k *requestCall) reassigns(ctx context.Context, body *tree.Node, r *capacity.Request) bool {
	d, err := k.readBody(ctx, body, r.Name, r)
	if err != nil || d.keepImportedSpec(r) != nil {
		return false
	}
	return !d.ask.Equal(r.Ask) && onlyAssigns(d.ask, r.Ask) && (r.Ask.Protected || body.Member("spec") == nil)
}

// onlyAssigns reports whether ask differs from before in no more than its
// owner and the lifting of protection.
func onlyAssigns(ask, before *capacity.Ask) bool {
	same := *ask
	same.Owner, same.Protected = before.Owner, ask.Protected || before.Protected
	return same.Equal(before)
}

// keepImportedSpec lets an imported resource be kept or changed with the spec
// that it was made from, though the one that Berth read has Google's defaults.
func (d *draft) keepImportedSpec(r *capacity.Request) (err error) {
	if !isImported(r) {
		return nil
	}
	option, stored := &d.ask.Options[0], r.Ask.Options[0].Spec
	if _, immutable := spec.Changes(r.Kind, stored, option.Spec); immutable != nil {
		if option.Spec, err = spec.OverImport(r.Kind, stored, option.Spec, r.Current().Cloud.Resource); err != nil {
			return spec.Within("spec", err)
		}
	}
	fields, err := spec.Changes(r.Kind, stored, option.Spec)
	if err == nil && len(fields) == 0 {
		option.Spec = stored
	}
	return spec.Within("spec", err)
}

func (k *requestCall) change(ctx context.Context, r *capacity.Request, d *draft) error {
	if err := d.keepImportedSpec(r); err != nil {
		return err
	}
	switch {
	case r.State.Final():
		return capacity.Errorf(capacity.WrongState, "%s is %s and can no longer be changed; submit a new request.", r.Name, r.State)
	case d.ask.Equal(latestAsk(r)):
		return nil
	case !d.ask.Equal(r.Ask) && onlyAssigns(d.ask, latestAsk(r)):
		r.Assign(k.by(), d.ask.Owner, latestAsk(r).Protected && !d.ask.Protected)
		return nil
	case onlyAssigns(d.ask, r.Ask):
		if !d.ask.Equal(r.Ask) {
			r.Assign(k.by(), d.ask.Owner, r.Ask.Protected && !d.ask.Protected)
		}
		return k.withdraw(ctx, r)
	}
	return k.edit(ctx, r, d)
}

// withdraw takes back a pending edit. An extension that waits with it is asked
// for anew in its asker's name, and goes too only if it would now be refused.
func (k *requestCall) withdraw(ctx context.Context, r *capacity.Request) error {
	if latestExtension(r) == r.Extension {
		r.Withdraw(k.by(), "")
		return nil
	}
	change := &capacity.Change{Ask: r.Ask, Extension: r.Pending.Extension, Judged: r.Pending.Judged}
	refusal := mayExtend(r, r.Ask)
	if refusal == nil {
		refusal = k.vet(ctx, r, change, nil)
	}
	switch {
	case refusal == nil:
		return k.revise(r, change)
	case capacity.CodeOf(refusal) == "":
		return refusal
	}
	r.Withdraw(k.by(), "Its extension went with it: "+refusal.Error())
	return nil
}

func (k *requestCall) edit(ctx context.Context, r *capacity.Request, d *draft) (err error) {
	change := &capacity.Change{Ask: d.ask, Extension: latestExtension(r)}
	if err := r.Editable(); err != nil {
		return err
	}
	if err := checkTimes(d.ask, r.Ask, k.tx.Now); err != nil {
		return err
	}
	holds := len(r.Open()) > 0
	moved := !slices.EqualFunc(d.ask.Options, r.Ask.Options, func(a, b capacity.Option) bool {
		return slices.Equal(a.Locations, b.Locations) && sameJSON(a.Spec, b.Spec)
	})
	switch {
	case holds:
		change.Fields, err = d.changeInPlace(r)
	case moved:
		err = d.checkName()
	default:
		d.ask.Options = r.Ask.Options
	}
	if err == nil && moved {
		err = k.size(ctx, d)
	}
	if err != nil {
		return err
	}
	after := r.After
	if moved && !holds {
		namesakes, err := k.namesakes(ctx, r.Name)
		if err != nil {
			return err
		}
		if after, err = predecessors(r, d.ask, namesakes); err != nil {
			return err
		}
		after = append(after, unready(d.templates)...)
		k.tx.KeepName(r, namesakes)
	}
	if err := k.vet(ctx, r, change, d.templates); err != nil {
		return err
	}
	if r.After = after; moved {
		r.Warnings = d.warnings
	}
	return k.revise(r, change)
}

// revise makes a change that has been vetted the request's next revision.
func (k *requestCall) revise(r *capacity.Request, change *capacity.Change) error {
	change.Approval.Changes = differences(r, change)
	return r.Edit(k.by(), *change, authorsOf(k.caller))
}

// changeInPlace returns the fields that must change at Google, or refuses what
// would need another resource. Each option keeps its places.
func (d *draft) changeInPlace(r *capacity.Request) ([]string, error) {
	const fixed = "cannot change once Google has been asked; release the request and submit a new one"
	var m mistakes
	m.when(d.ask.Strategy != r.Ask.Strategy, "strategy", fixed)
	m.when(!d.ask.StartAt.Equal(r.Ask.StartAt), "startAt", fixed)
	m.when(len(d.ask.Options) != len(r.Ask.Options), "alternatives", "their number "+fixed)
	for i := range min(len(d.ask.Options), len(r.Ask.Options)) {
		option, before := &d.ask.Options[i], r.Ask.Options[i]
		m.when(!slices.Equal(option.Locations, before.Locations), optionField(i, "locations"), fixed)
		if option.Places = before.Places; sameJSON(option.Spec, before.Spec) {
			*option = before
			option.Footprint = append(capacity.Footprint{}, before.Footprint...)
		}
	}
	if err := m.err(); err != nil {
		return nil, err
	}
	var fields []string
	for _, a := range r.Open() {
		if !a.Wanted() {
			continue
		}
		changed, err := spec.Changes(r.Kind, a.Spec, d.ask.Options[a.Option].Spec)
		if err != nil {
			return nil, spec.Within(optionField(a.Option, "spec"), err)
		}
		fields = append(fields, changed...)
	}
	slices.Sort(fields)
	return slices.Compact(fields), nil
}
