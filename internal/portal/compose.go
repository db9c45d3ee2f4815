package portal

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

const starter = `kind: tpuQueuedResource
locations: [us-west4-a]
duration: 4h
spec:
  tpu:
    nodeSpec:
      - node:
          acceleratorType: v5litepod-8
          runtimeVersion: v2-alpha-tpuv5-lite
`

type composePage struct {
	// Tenants are those in which the caller may submit.
	Tenants   []string
	Tenant    string
	Templates []wire.Template
	// Template is nil for a request that is all YAML.
	Template *wire.Template
	// Defaults are what the template gives the fields that are left empty.
	Defaults wire.RequestInput
	YAML     string
	// Key makes one request of a form that is sent twice.
	Key string
}

func (v *visit) newRequest() error {
	tenants, err := v.tenantsWhere(capacity.Member, capacity.Owner)
	if err != nil {
		return err
	}
	page := composePage{Tenants: tenants, YAML: starter, Key: rand.Text()}
	if len(tenants) > 0 {
		page.Tenant = tenants[max(0, slices.Index(tenants, v.text("tenant")))]
		if page.Templates, err = v.templatesFor(page.Tenant); err != nil {
			return err
		}
	}
	if len(page.Templates) > 0 && !v.checked("yaml") {
		chosen := slices.IndexFunc(page.Templates, func(t wire.Template) bool { return t.Name == v.text("template") })
		page.Template, page.YAML = &page.Templates[max(0, chosen)], ""
		// These are hints. The dry run says what is wrong with a template.
		_ = json.Unmarshal(page.Template.Request, &page.Defaults)
	}
	return v.show("compose", "New request", page)
}

// document reads the YAML field, whose first line keeps its indent and its number.
func (v *visit) document() (*tree.Node, error) {
	if v.text("yaml") == "" {
		return &tree.Node{Kind: tree.Object}, nil
	}
	document, err := tree.Parse([]byte(v.values.Get("yaml")), tree.YAML)
	if err == nil && document.Kind != tree.Object {
		return nil, capacity.Invalidf("yaml", "must be a request's fields, one a line, such as duration: 4h")
	}
	return document, err
}

// composed lays the fields that were filled in over the YAML.
func (v *visit) composed() (*tree.Node, error) {
	in := wire.RequestInput{
		Template: v.text("template"), Name: v.text("name"), Duration: v.text("duration"),
		Locations: v.words("locations"), Justification: v.text("justification"),
		StartAt: parsed(&v.form, "startAt", "a date and a time, such as 2030-01-31T09:00", func(text string) (time.Time, error) {
			return time.Parse("2006-01-02T15:04", text)
		}),
	}
	if v.checked("reclaimable") {
		in.Reclaimable = new(true)
	}
	if err := v.mistaken(); err != nil {
		return nil, err
	}
	document, err := v.document()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	fields, err := tree.Parse(text, tree.JSON)
	if err != nil {
		return nil, err
	}
	return tree.Merge(document, fields), nil
}

func (v *visit) submit() error {
	body, err := v.composed()
	if err != nil {
		return err
	}
	outcome, err := v.broker.CreateRequest(v.ctx, v.caller, v.text("tenant"), body,
		wire.CreateRequestParams{DryRun: v.checked("dryRun"), IdempotencyKey: v.text("key")})
	return v.submitted(outcome.Request, err, "Submitted ")
}

func (v *visit) submitted(r wire.Request, err error, verb string) error {
	if err == nil && v.checked("dryRun") {
		return v.show("dry-run", "Dry run", r)
	}
	return v.done(err, requestPath(r.Tenant, r.ID), verb+r.Name+".")
}

type editPage struct {
	Request wire.Request
	Input   json.RawMessage
	ETag    string
}

func (v *visit) editRequest() error {
	r, err := v.namedRequest()
	if err != nil {
		return err
	}
	input, err := json.Marshal(wire.RequestInput{
		Kind: r.Kind, Project: r.Project, Locations: r.Locations, Spec: r.Spec, Alternatives: r.Alternatives, Strategy: r.Strategy,
		Duration: r.Duration, WaitTimeout: r.WaitTimeout, StartAt: r.StartAt, EndBy: r.EndBy, OnLoss: r.OnLoss, Owner: r.Owner,
		Priority: &r.Priority, Protected: &r.Protected, Reclaimable: &r.Reclaimable,
		SSHKeys: r.SSHKeys, Labels: r.Labels, Justification: r.Justification, Template: r.Template,
	})
	if err != nil {
		return err
	}
	return v.show("edit", "Edit "+r.Name, editPage{Request: r, Input: input, ETag: broker.RequestETag(r.ID, r.Revision)})
}

func (v *visit) saveRequest() error {
	body, err := v.document()
	if err != nil {
		return err
	}
	outcome, err := v.broker.EditRequest(v.ctx, v.caller, v.r.PathValue("tenant"), v.r.PathValue("ref"), body,
		wire.PutRequestParams{DryRun: v.checked("dryRun"), IfMatch: v.text("etag")})
	return v.submitted(outcome.Request, err, "Saved ")
}

// templatesFor lists the tenant's own templates, and then those of the platform that they do not hide.
func (v *visit) templatesFor(tenant string) (all []wire.Template, err error) {
	for _, scope := range []string{tenant, broker.Platform} {
		templates, err := everyPage(func(page broker.Page) ([]wire.Template, string, error) {
			list, err := v.broker.Templates(v.ctx, v.caller, scope, page)
			return list.Items, list.NextPageToken, err
		})
		if err != nil {
			return nil, err
		}
		for _, template := range templates {
			if !slices.ContainsFunc(all, func(t wire.Template) bool { return t.Name == template.Name }) {
				all = append(all, template)
			}
		}
	}
	return all, nil
}
