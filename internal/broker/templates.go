package broker

import (
	"context"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Templates lists a tenant's own templates, or the platform's.
func (b *Broker) Templates(ctx context.Context, c *auth.Caller, tenant string, page Page) (list wire.TemplateList, err error) {
	if _, err := b.mayRead(ctx, c, tenant); err != nil {
		return list, err
	}
	size, after, err := page.open()
	if err != nil {
		return list, err
	}
	templates, err := b.store.Templates(ctx, tenant, after, size+1)
	list.Items, list.NextPageToken = cutPage(each(templates, templateForm), size, func(t wire.Template) string { return t.Name })
	return list, err
}

// Template reads a template.
func (b *Broker) Template(ctx context.Context, c *auth.Caller, tenant, name string) (view Stored[wire.Template], err error) {
	if _, err := b.mayRead(ctx, c, tenant); err != nil {
		return view, err
	}
	template, err := b.store.OwnTemplate(ctx, tenant, name)
	if err != nil {
		return view, err
	}
	if template == nil {
		return view, object{"template", tenant, name}.missing()
	}
	return stored(templateForm(*template), false), nil
}

// PutTemplate creates or replaces a template. Requests made from it do not change.
func (b *Broker) PutTemplate(ctx context.Context, c *auth.Caller, tenant, name string, in wire.Template, ifMatch string) (view Stored[wire.Template], err error) {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return view, err
	}
	template, err := readTemplate(tenant, name, in)
	if err != nil {
		return view, err
	}
	err = b.editAccess(ctx, c, tenant, func(a *audited) error {
		before, err := a.tx.OwnTemplate(ctx, tenant, name)
		if err != nil {
			return err
		}
		view = stored(templateForm(template), before == nil)
		a.putTemplate(before, template)
		return checkVersion(ifMatch, formOf(before, templateForm))
	})
	return view, err
}

// DeleteTemplate deletes a template.
func (b *Broker) DeleteTemplate(ctx context.Context, c *auth.Caller, tenant, name, ifMatch string) error {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return err
	}
	return b.editAccess(ctx, c, tenant, func(a *audited) error {
		template, err := a.tx.OwnTemplate(ctx, tenant, name)
		if err != nil {
			return err
		}
		if err := checkDelete(object{"template", tenant, name}, ifMatch, formOf(template, templateForm)); err != nil {
			return err
		}
		a.deleteTemplate(*template)
		return nil
	})
}

func (a *audited) putTemplate(before *store.Template, t store.Template) {
	if differs(a, object{"template", t.Tenant, t.Name}, formOf(before, templateForm), new(templateForm(t))) {
		a.tx.PutTemplate(t)
	}
}

func (a *audited) deleteTemplate(t store.Template) {
	differs(a, object{"template", t.Tenant, t.Name}, new(templateForm(t)), nil)
	a.tx.DeleteTemplate(t.Tenant, t.Name)
}

// readTemplate checks what can be checked of a part of a request. Its spec may
// be a part too, and is read when a request is made from it.
func readTemplate(tenant, name string, in wire.Template) (store.Template, error) {
	var m mistakes
	m.objectName(in.Name, name)
	m.text("description", in.Description)
	body, err := tree.Parse(in.Request, tree.JSON)
	if err != nil || body.Kind != tree.Object {
		m.add("request", "must be an object with fields of a request, such as kind, locations and spec")
		return store.Template{}, m.err()
	}
	var request wire.RequestInput
	if err := body.Decode(&request); err != nil {
		return store.Template{}, spec.Within("request", err)
	}
	if request.Template != "" {
		m.add("request.template", "a template cannot name another; copy its fields")
	}
	if request.Kind != "" && !request.Kind.Valid() {
		m.add("request.kind", "%.100q is not a kind; write one of %v", request.Kind, capacity.Kinds())
	}
	if request.Strategy != "" && !request.Strategy.Valid() {
		m.add("request.strategy", "%.100q is not a strategy; write ordered or race", request.Strategy)
	}
	if request.OnLoss != "" && !request.OnLoss.Valid() {
		m.add("request.onLoss", "is %.100q; write release or requeue", request.OnLoss)
	}
	m.period("request.duration", request.Duration)
	m.period("request.waitTimeout", request.WaitTimeout)
	// The order of keys must not make another version.
	body.Sort()
	return store.Template{Tenant: tenant, Name: name, Description: in.Description, Request: body.JSON()}, m.err()
}

func templateForm(t store.Template) wire.Template {
	return wire.Template{Tenant: t.Tenant, Name: t.Name, Description: t.Description, Request: t.Request}
}
