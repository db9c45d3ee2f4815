package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/tree"
)

const (
	// googleTimeout bounds all that one call reads from Google.
	googleTimeout = 15 * time.Second
	// catalogTimeout bounds the catalogue, without which a glob still expands.
	catalogTimeout = 5 * time.Second
)

// size gives places and a footprint to each option that has none.
func (k *requestCall) size(ctx context.Context, d *draft) error {
	ctx, cancel := context.WithTimeout(ctx, googleTimeout)
	defer cancel()
	for i := range d.ask.Options {
		option := &d.ask.Options[i]
		if option.Places == nil {
			if err := k.expand(ctx, d, i); err != nil {
				return err
			}
		}
		if option.Footprint == nil {
			if err := k.measure(ctx, d, i); err != nil {
				return spec.Within(optionField(i, "spec"), fromGoogle("", "what holds the size", err))
			}
		}
		option.CreateTimeout = spec.Timeout(option.Spec, "create")
	}
	if n := len(d.ask.Candidates()); n > maxCandidates {
		return capacity.Invalidf("locations", "come to %d places over all alternatives; narrow them to at most %d", n, maxCandidates)
	}
	k.tx.Now = k.store.Now()
	return nil
}

// fromGoogle turns Google's failure to answer into the caller's error.
func fromGoogle(field, what string, err error) error {
	failure, ok := errors.AsType[*capacity.Failure](err)
	switch {
	case !ok:
		return err
	case failure.Class == capacity.Refused || failure.Class == capacity.Missing:
		return capacity.Invalidf(field, "Google refused to show %s; correct it, or ask an admin to grant access: %s", what, failure.Message)
	}
	return &capacity.Error{
		Code: capacity.Unavailable, RetryAfter: max(failure.RetryAfter, time.Second),
		Detail: "Google could not be asked for " + what + "; try again: " + failure.Message,
	}
}

// expand finds the places that an option's locations stand for. Only a glob needs Google.
func (k *requestCall) expand(ctx context.Context, d *draft, i int) error {
	option, field := &d.ask.Options[i], optionField(i, "locations")
	if !slices.ContainsFunc(option.Locations, capacity.IsGlob) {
		option.Places = slices.Clone(option.Locations)
		return nil
	}
	accelerator := spec.Accelerator(d.kind, option.Spec)
	offered, err := k.offering(ctx, d, accelerator)
	if err != nil {
		return fromGoogle(field, "the "+placesOf(d.kind)+" that a glob stands for", err)
	}
	k.recentSightings(ctx).order(offered, accelerator, k.tx.Now)
	for _, location := range option.Locations {
		places := offered
		if !capacity.IsGlob(location) {
			places = []string{location}
		}
		for _, place := range places {
			if capacity.MatchGlob(location, place) && !slices.Contains(option.Places, place) {
				option.Places = append(option.Places, place)
			}
		}
	}
	if len(option.Places) == 0 {
		slices.Sort(offered)
		return capacity.Invalidf(tree.Index(field, 0), "%s matches none of the %s that have it; choose among %.400s",
			strings.Join(option.Locations, " or "), placesOf(d.kind), strings.Join(offered, ", "))
	}
	return nil
}

// offering lists where the project can have the kind, and for a TPU that the
// catalogue knows, only where it is offered.
func (k *requestCall) offering(ctx context.Context, d *draft, accelerator string) ([]string, error) {
	if d.kind == capacity.TPUNode || d.kind == capacity.TPUQueuedResource {
		ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
		defer cancel()
		// The catalogue only advises, so its failure leaves every zone in play.
		catalog, _ := k.cloud.TPUCatalog(ctx, d.project.ID, d.project.Impersonate)
		var zones []string
		for _, zone := range catalog {
			if slices.Contains(zone.AcceleratorTypes, accelerator) {
				zones = append(zones, zone.Name)
			}
		}
		if len(zones) > 0 {
			return zones, nil
		}
	}
	return k.cloud.Locations(ctx, capacity.Place{Kind: d.kind, Project: d.project.ID, Identity: d.project.Impersonate})
}

// measure takes the largest footprint over an option's regions. A place that
// only a glob led to is dropped if what the spec refers to is not there.
func (k *requestCall) measure(ctx context.Context, d *draft, i int) error {
	option := &d.ask.Options[i]
	option.Footprint, option.References = capacity.Footprint{}, nil
	read := map[capacity.Reference]json.RawMessage{}
	lookup := func(ref capacity.Reference) (json.RawMessage, error) {
		if read[ref] == nil {
			resource, err := k.lookUp(ctx, d, ref)
			if err != nil {
				return nil, err
			}
			read[ref], option.References = resource, append(option.References, ref)
		}
		return read[ref], nil
	}
	var kept []string
	var firstRefusal error
	refusals := map[string]error{}
	for _, place := range option.Places {
		region := capacity.RegionOf(place)
		err, measured := refusals[region]
		// A size that refers to nothing is the same everywhere.
		if !measured && (len(kept) == 0 || len(read) > 0) {
			var footprint capacity.Footprint
			footprint, err = spec.Measure(d.kind, option.Spec, d.project.ID, place, lookup)
			option.Footprint, refusals[region] = option.Footprint.Max(footprint), err
		}
		if err == nil {
			kept = append(kept, place)
		} else if capacity.CodeOf(err) != capacity.Invalid || slices.Contains(option.Locations, place) {
			return err
		}
		firstRefusal = cmp.Or(firstRefusal, err)
	}
	if option.Places = kept; len(kept) == 0 {
		return firstRefusal
	}
	return nil
}

// lookUp reads what holds a size. A node template that the tenant has asked
// for is read from its request, since it may not be at Google yet.
func (k *requestCall) lookUp(ctx context.Context, d *draft, ref capacity.Reference) (json.RawMessage, error) {
	if ref.Type == capacity.NodeTemplateRef {
		namesakes, err := k.namesakes(ctx, ref.Name)
		if err != nil {
			return nil, err
		}
		for _, r := range namesakes {
			if body := templateIn(r, ref); body != nil && r.Tenant == k.tenant {
				d.templates = append(d.templates, r)
				return body, nil
			}
		}
	}
	return k.cloud.Lookup(ctx, d.project.Impersonate, ref)
}

// templateIn returns the spec with which the request makes, or has made, the
// node template that the reference points at; otherwise nil.
func templateIn(r *capacity.Request, ref capacity.Reference) json.RawMessage {
	if r.Kind != capacity.NodeTemplate || ref.Type != capacity.NodeTemplateRef || r.Name != ref.Name ||
		r.Project != ref.Project && !isProjectNumber(ref.Project) {
		return nil
	}
	candidates := r.Ask.Candidates()
	if r.State.Running() {
		candidates = []capacity.Candidate{r.Current().Candidate}
	}
	for _, c := range candidates {
		if c.Location == ref.Region {
			return r.Ask.Options[c.Option].Spec
		}
	}
	return nil
}
