package billing

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
)

// Dimension is something that a report is grouped by: one of the constants, or
// "label:" and a key.
type Dimension string

// The dimensions other than labels. ByResource also tells tiers and contracts apart.
const (
	ByTenant   Dimension = "tenant"
	ByOwner    Dimension = "owner"
	ByRequest  Dimension = "request"
	ByProject  Dimension = "project"
	ByResource Dimension = "resource"
)

const maxDimensions = 16

func (d Dimension) label() (key string, ok bool) { return strings.CutPrefix(string(d), "label:") }

// ParseGroupBy reads dimensions that are repeated or separated by commas. None
// means tenant and resource. A mistake is INVALID on the field "groupBy".
func ParseGroupBy(values []string) ([]Dimension, error) {
	var dimensions []Dimension
	for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
		d := Dimension(strings.TrimSpace(name))
		if d == "" || slices.Contains(dimensions, d) {
			continue
		}
		key, isLabel := d.label()
		if (!isLabel || key == "") && !slices.Contains([]Dimension{ByTenant, ByOwner, ByRequest, ByProject, ByResource}, d) {
			return nil, capacity.Invalidf("groupBy", "cannot group by %.80q; use tenant, owner, request, project, resource or label:KEY", d)
		}
		if len(dimensions) == maxDimensions {
			return nil, capacity.Invalidf("groupBy", "has more than %d entries; leave some out", maxDimensions)
		}
		dimensions = append(dimensions, d)
	}
	if dimensions == nil {
		return []Dimension{ByTenant, ByResource}, nil
	}
	return dimensions, nil
}

// group returns an empty row with what the dimensions keep of the record, and
// the values that tell that row from others, in the order that rows are sorted by.
func group(r *Record, dimensions []Dimension) (row Row, key []string) {
	for _, d := range dimensions {
		switch d {
		case ByTenant:
			row.Tenant, key = r.Tenant, append(key, r.Tenant)
		case ByOwner:
			row.Owner, key = r.Owner, append(key, r.Owner)
		case ByProject:
			row.Project, key = r.Project, append(key, r.Project)
		case ByRequest:
			row.RequestID, row.RequestName, row.Kind, row.Tenant = r.RequestID, r.RequestName, r.Kind, r.Tenant
			row.Location, key = r.Location, append(key, r.RequestID, r.Location)
		case ByResource:
			row.Resource, row.Tier, row.Pool = r.Resource, r.Tier, r.Pool
			key = append(key, r.Resource, string(r.Tier), r.Pool)
		default:
			label, _ := d.label()
			value := r.Labels[label]
			key = append(key, value)
			if value == "" {
				continue
			}
			if row.Labels == nil {
				row.Labels = map[string]string{}
			}
			row.Labels[label] = value
		}
	}
	return row, key
}
