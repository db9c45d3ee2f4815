package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// draft is an input that has been checked as far as that needs no I/O, which
// is far enough to tell a repeat. Its options lack places and footprints
// until it is sized.
type draft struct {
	name    string
	kind    capacity.Kind
	project capacity.Project
	ask     *capacity.Ask
	// ownerless is set when the input named no owner.
	ownerless bool
	warnings  []string
	// templates are the nodeTemplate requests that it was sized from.
	templates []*capacity.Request
}

// optionField is the path of a field of the option with that index.
func optionField(option int, field string) string {
	if option == 0 {
		return field
	}
	return tree.Join(tree.Index("alternatives", option-1), field)
}

// readDraft checks an input. current is the request that it is to change, if
// any, which supplies the kind, project, locations and owner that it leaves out.
func readDraft(in *wire.RequestInput, tenant *capacity.Tenant, caller string, current *capacity.Request) (*draft, error) {
	owner, project := caller, ""
	if current != nil {
		in.Kind, owner, project = cmp.Or(in.Kind, wire.Kind(current.Kind)), current.Ask.Owner, current.Project
	}
	ask, err := readTerms(in, owner)
	if err != nil {
		return nil, err
	}
	d := &draft{name: in.Name, kind: capacity.Kind(in.Kind), project: capacity.Project{ID: in.Project}, ask: ask, ownerless: in.Owner == ""}
	if current != nil && d.kind != current.Kind {
		return nil, capacity.Invalidf("kind", "cannot change from %s; release the request and submit a new one", current.Kind)
	}
	for i, alternative := range slices.Concat([]wire.Alternative{{Spec: in.Spec, Locations: in.Locations}}, in.Alternatives) {
		if err := d.addOption(i, alternative, current); err != nil {
			return nil, err
		}
	}
	if d.project, err = projectOf(tenant, cmp.Or(d.project.ID, project)); err != nil {
		return nil, err
	}
	if current != nil && d.project.ID != current.Project {
		return nil, capacity.Invalidf("project", "cannot change from %s; release the request and submit a new one", current.Project)
	}
	for i := range ask.Options {
		if err := d.grantAccess(i, current); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// projectOf returns the tenant's project with that id, or its first for none.
func projectOf(tenant *capacity.Tenant, id string) (capacity.Project, error) {
	if len(tenant.Projects) == 0 {
		return capacity.Project{}, capacity.Invalidf("project", "tenant %s has no project yet; ask an admin to add one", tenant.Name)
	}
	project, ok := tenant.Project(cmp.Or(id, tenant.Projects[0].ID))
	if ok {
		return project, nil
	}
	ids := each(tenant.Projects, func(p capacity.Project) string { return p.ID })
	return project, capacity.Invalidf("project", "%.80q is not a project of tenant %s; use %s", id, tenant.Name, strings.Join(ids, " or "))
}

func (d *draft) addOption(i int, in wire.Alternative, current *capacity.Request) error {
	field, read := optionField(i, "spec"), &spec.Spec{Body: storedSpec(current, i, in.Spec)}
	switch {
	case i > 0 && in.Spec == nil && len(in.Locations) == 0:
		return capacity.Invalidf(tree.Index("alternatives", i-1), "needs a spec, locations or both")
	case i > 0 && in.Spec == nil:
		read.Body = d.ask.Options[0].Spec
	case read.Body == nil:
		var err error
		if read, err = spec.Read(d.kind, in.Spec); err != nil {
			return spec.Within(field, err)
		}
	}
	for _, warning := range read.Warnings {
		d.warn(i, warning)
	}
	if isProjectNumber(read.Project) && read.Project != d.project.ID {
		d.warn(i, "Ignored the project number "+read.Project+" in the spec, which Berth cannot compare with a project id.")
		read.Project = ""
	}
	if err := cmp.Or(reconcile(&d.name, read.Name, "name", field), reconcile(&d.project.ID, read.Project, "project", field)); err != nil {
		return err
	}
	locations, err := readLocations(d.kind, optionField(i, "locations"), in.Locations, read.Location)
	switch {
	case err != nil:
		return err
	case len(locations) > 0:
	case i > 0:
		locations = d.ask.Options[0].Locations
	case current != nil:
		locations = current.Ask.Options[0].Locations
	default:
		return capacity.Invalidf("locations", "is required unless the spec says where; give %s, or a glob such as us-*", placesOf(d.kind))
	}
	d.ask.Options = append(d.ask.Options, capacity.Option{Spec: read.Body, Locations: locations})
	return nil
}

func placesOf(kind capacity.Kind) string {
	if kind.Regional() {
		return "regions"
	}
	return "zones"
}

func isProjectNumber(project string) bool {
	return project != "" && strings.Trim(project, "0123456789") == ""
}

func (d *draft) warn(option int, warning string) {
	if option > 0 {
		warning = fmt.Sprintf("In alternatives[%d]: %s", option-1, warning)
	}
	d.warnings = append(d.warnings, warning)
}

// reconcile takes what another field says of the request, unless that is a contradiction.
func reconcile(known *string, said, field, source string) error {
	if *known != "" && said != "" && *known != said {
		return capacity.Invalidf(field, "is %.80q, but %s says %.80q; keep one of them", *known, source, said)
	}
	*known = cmp.Or(*known, said)
	return nil
}

// storedSpec returns the current request's spec if raw is that spec sent back.
// An import's need not pass the rules for a new resource.
func storedSpec(current *capacity.Request, option int, raw json.RawMessage) json.RawMessage {
	if current == nil || option >= len(current.Ask.Options) {
		return nil
	}
	if stored := current.Ask.Options[option].Spec; sameJSON(stored, raw) {
		return stored
	}
	return nil
}

func sameJSON(a, b json.RawMessage) bool {
	left, err := tree.Parse(a, tree.JSON)
	if err != nil {
		return false
	}
	right, err := tree.Parse(b, tree.JSON)
	if err != nil {
		return false
	}
	left.Sort()
	right.Sort()
	return bytes.Equal(left.JSON(), right.JSON())
}

// readLocations checks the locations, and narrows them to the one that the spec names.
func readLocations(kind capacity.Kind, field string, written []string, inSpec string) ([]string, error) {
	if len(written) > maxLocations {
		return nil, capacity.Invalidf(field, "has more than %d entries; use a glob such as us-*", maxLocations)
	}
	var locations []string
	for i, location := range written {
		at := tree.Index(field, i)
		if !capacity.IsGlob(location) {
			if err := spec.CheckLocation(kind, location); err != nil {
				return nil, capacity.Invalidf(at, "%v", err)
			}
		} else if _, err := path.Match(location, ""); err != nil || len(location) > 64 || !isOneLine(location) {
			return nil, capacity.Invalidf(at, "%.80q is not a glob; write one such as us-* or europe-west4-[ab]", location)
		}
		if inSpec != "" && !capacity.MatchGlob(location, inSpec) {
			return nil, capacity.Invalidf(field, "has %s, but the spec says %s; keep one of them", location, inSpec)
		}
		if !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	if inSpec != "" {
		return []string{inSpec}, nil
	}
	return locations, nil
}

// grantAccess settles whom an option's machines run as and who may log in.
func (d *draft) grantAccess(i int, current *capacity.Request) (err error) {
	option := &d.ask.Options[i]
	// The account of what exists cannot change, whatever the list has become.
	if !isImported(current) && storedSpec(current, i, option.Spec) == nil {
		if option.Spec, err = spec.WithServiceAccounts(d.kind, option.Spec, d.project.ServiceAccounts); err != nil {
			return spec.Within(optionField(i, "spec"), err)
		}
	}
	// A spec that is sent back, or left out, still holds the keys that sshKeys has dropped.
	if current != nil && d.ask.SSHKeys != nil {
		dropped := slices.DeleteFunc(slices.Concat(current.Ask.SSHKeys, latestAsk(current).SSHKeys), func(key string) bool {
			return slices.Contains(d.ask.SSHKeys, key)
		})
		option.Spec = spec.WithoutSSHKeys(d.kind, option.Spec, dropped)
	}
	option.Spec, err = spec.WithSSHKeys(d.kind, option.Spec, d.ask.SSHKeys)
	return err
}

// isImported reports whether the request stands for a resource that Berth did not make.
func isImported(r *capacity.Request) bool {
	return r != nil && slices.ContainsFunc(r.Open(), func(a *capacity.Attempt) bool { return a.Imported })
}

func (d *draft) checkName() error {
	for _, option := range d.ask.Options {
		if err := spec.CheckName(d.kind, d.name, option.Spec); err != nil {
			return err
		}
	}
	return nil
}

// repeats reports whether the draft asks for what the request is, or is to become.
func (d *draft) repeats(r *capacity.Request) bool {
	ask := *d.ask
	if d.ownerless {
		ask.Owner = r.Ask.Owner
	}
	return d.kind == r.Kind && d.project.ID == r.Project && (ask.Equal(r.Ask) || ask.Equal(latestAsk(r)))
}
