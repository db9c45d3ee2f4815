package broker

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// The limits of a request, which openapi.yaml states.
const (
	maxAlternatives = 16
	maxLocations    = 64
	maxCandidates   = 512
	maxLabels       = 64
	maxLabelKey     = 128
	maxLabelValue   = 256
	maxProse        = 2000
)

// answerFields are those that only Berth writes.
var answerFields = strings.Fields(`id tenant extension imported state reason message footprint cost approval
	allowedActions queue cloud attempts pendingChange warnings dryRun revision createdBy createdAt updatedAt
	stateSince readyAt nextRetryAt expiresAt endedAt`)

// readInput decodes a body over its template. When it is to change a request
// and has neither spec nor template, it is read over that request instead.
func (k *requestCall) readInput(ctx context.Context, body *tree.Node, current *capacity.Request) (*wire.RequestInput, error) {
	// An answer that is sent back has its template merged in already.
	isAnswer := isRequestID(body.TextAt("id")) && body.Member("state") != nil && body.Member("revision") != nil
	switch template := body.TextAt("template"); {
	case isAnswer:
		body = &tree.Node{Kind: tree.Object, Children: slices.DeleteFunc(slices.Clone(body.Children), func(member *tree.Node) bool {
			return slices.Contains(answerFields, member.Key)
		})}
	case k.filledIn && current != nil && template == current.Ask.Template && body.Member("spec") != nil:
		// So has a form that was filled in from the request.
	case template != "" && body.Member("template").Kind != tree.Null:
		base, err := k.templateTree(ctx, template)
		if err != nil {
			return nil, err
		}
		body = tree.Merge(base, body)
	case current != nil && body.Kind == tree.Object && body.Member("spec") == nil:
		body = tree.Merge(treeOf(inputOf(current, latestAsk(current))), body)
	}
	var in wire.RequestInput
	return &in, body.Decode(&in)
}

func (k *requestCall) templateTree(ctx context.Context, name string) (*tree.Node, error) {
	unknown := capacity.Invalidf("template", "there is no template %.80q; list this tenant's and the platform's to find its name", name)
	if !refPattern.MatchString(name) {
		return nil, unknown
	}
	stored, err := k.tx.Template(ctx, k.tenant, name)
	if capacity.CodeOf(err) == capacity.NotFound {
		return nil, unknown
	} else if err != nil {
		return nil, err
	}
	return tree.Parse(stored, tree.JSON)
}

// latestAsk is what the request will be once its pending change is made.
func latestAsk(r *capacity.Request) *capacity.Ask {
	if r.Pending != nil {
		return r.Pending.Ask
	}
	return r.Ask
}

func latestExtension(r *capacity.Request) time.Duration {
	if r.Pending != nil {
		return r.Pending.Extension
	}
	return r.Extension
}

// inputOf is the body that asks for the same again.
func inputOf(r *capacity.Request, ask *capacity.Ask) *wire.RequestInput {
	in := &wire.RequestInput{
		Name: r.Name, Kind: wire.Kind(r.Kind), Project: r.Project, Spec: ask.Options[0].Spec, Locations: ask.Options[0].Locations,
		Strategy: wire.Strategy(ask.Strategy), Duration: durationForm(ask.Duration), WaitTimeout: durationForm(ask.WaitTimeout),
		EndBy: timeIfSet(ask.EndBy), StartAt: timeIfSet(ask.StartAt), Priority: new(ask.Priority), Reclaimable: new(ask.Reclaimable),
		OnLoss: wire.OnLoss(ask.OnLoss), Owner: ask.Owner, Protected: new(ask.Protected), SSHKeys: ask.SSHKeys,
		Labels: ask.Labels, Justification: ask.Justification, Template: ask.Template,
	}
	for _, option := range ask.Options[1:] {
		in.Alternatives = append(in.Alternatives, wire.Alternative{Spec: option.Spec, Locations: option.Locations})
	}
	return in
}

func (m *mistakes) instant(field string, t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	m.when(t.UTC().Year() < 2000 || t.UTC().Year() > 2200, field, "must be in the future, and before the year 2200")
	return t.UTC().Truncate(time.Microsecond)
}

func (m *mistakes) prose(field, text string) {
	m.when(utf8.RuneCountInString(text) > maxProse, field, "is longer than 2000 characters; shorten it")
	m.when(!utf8.ValidString(text) || strings.ContainsRune(text, 0), field, "must be UTF-8 text without NUL characters")
}

func (m *mistakes) labels(labels map[string]string) {
	m.when(len(labels) > maxLabels, "labels", "has more than 64 entries; remove some")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		field, value := tree.Join("labels", key), labels[key]
		m.when(key == "" || len(key) > maxLabelKey || strings.Contains(key, "=") || !isOneLine(key),
			field, "must have a key of 1 to 128 bytes, on one line and without =")
		m.when(len(value) > maxLabelValue || !isOneLine(value), field, "must be at most 256 bytes, on one line")
	}
}

func isOneLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (m *mistakes) kind(kind wire.Kind) {
	m.when(!kind.Valid(), "kind", "must be one of tpuQueuedResource, tpuNode, reservation, nodeTemplate, nodeGroup and dataprocCluster")
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// readTerms checks all of the input but its specs and locations.
func readTerms(in *wire.RequestInput, defaultOwner string) (*capacity.Ask, error) {
	var m mistakes
	m.kind(in.Kind)
	ask := &capacity.Ask{
		Strategy: cmp.Or(capacity.Strategy(in.Strategy), capacity.Ordered), OnLoss: cmp.Or(capacity.OnLoss(in.OnLoss), capacity.ReleaseOnLoss),
		Duration: m.period("duration", in.Duration), WaitTimeout: cmp.Or(m.period("waitTimeout", in.WaitTimeout), capacity.DefaultWaitTimeout),
		EndBy: m.instant("endBy", in.EndBy), StartAt: m.instant("startAt", in.StartAt),
		Reclaimable: isSet(in.Reclaimable), Protected: isSet(in.Protected),
		SSHKeys: in.SSHKeys, Labels: in.Labels, Justification: in.Justification, Template: in.Template,
	}
	if in.Priority != nil {
		ask.Priority = *in.Priority
	}
	m.when(!wire.Strategy(ask.Strategy).Valid(), "strategy", "must be ordered or race")
	m.when(!wire.OnLoss(ask.OnLoss).Valid(), "onLoss", "must be release or requeue")
	m.when(ask.Priority < math.MinInt32 || ask.Priority > math.MaxInt32, "priority", "must be from -2147483648 to 2147483647")
	m.when(in.StartAt != nil && in.Duration == "", "duration", "is required with startAt; say how long the booking lasts")
	m.when(in.StartAt != nil && in.EndBy != nil && !ask.EndBy.After(ask.StartAt), "endBy", "must be later than startAt")
	m.when(ask.Protected && ask.Reclaimable, "protected", "cannot go with reclaimable, which lets Berth take it back; drop one of them")
	m.when(len(in.Alternatives) > maxAlternatives, "alternatives", "has more than 16 entries; remove some")
	m.when(in.Template != "" && !refPattern.MatchString(in.Template), "template", "must be the name of a template")
	m.labels(in.Labels)
	m.prose("justification", in.Justification)
	if err := m.err(); err != nil {
		return nil, err
	}
	var err error
	ask.Owner, err = readOwner(in.Owner, defaultOwner)
	return ask, err
}

func readOwner(text, fallback string) (string, error) {
	if text == "" {
		return fallback, nil
	}
	owner, err := auth.ParseSubject(text)
	if err != nil {
		return "", capacity.Invalidf("owner", "%v", err)
	}
	return owner, nil
}

// clockSlack lets a booking start "now" by the caller's clock.
const clockSlack = time.Minute

// checkTimes refuses times that have passed, unless the request had them before.
func checkTimes(ask, before *capacity.Ask, now time.Time) error {
	var m mistakes
	m.when(!ask.EndBy.IsZero() && !ask.EndBy.Equal(before.EndBy) && !ask.EndBy.After(now), "endBy", "is in the past; give a later time")
	m.when(!ask.StartAt.IsZero() && !ask.StartAt.Equal(before.StartAt) &&
		(ask.StartAt.Before(now.Add(-clockSlack)) || !ask.StartAt.Add(ask.Duration).After(now)),
		"startAt", "is in the past; give a later time, or leave it out to start as soon as possible")
	return m.err()
}
