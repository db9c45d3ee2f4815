package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

// scope is what the rules see of one option.
type scope struct {
	*Facts
	option int
	// specs keeps each option's spec from the first time that a rule reads it.
	specs []ref.Val
}

// object is the value of a shape in a scope.
type object struct {
	*scope
	shape *shape
	// lines is what a footprint's fields sum up.
	lines *capacity.Footprint
}

var variables = map[string]*shape{
	"request": requestShape, "footprint": footprintShape, "cost": costShape, "tenant": tenantShape, "user": userShape,
}

// ResolveName and Parent make a scope a CEL activation.
func (s *scope) ResolveName(name string) (any, bool) {
	shape, ok := variables[name]
	return object{scope: s, shape: shape, lines: &s.Ask.Options[s.option].Footprint}, ok
}

func (*scope) Parent() cel.Activation { return nil }

var (
	specField   = field{celType: cel.MapType(cel.StringType, cel.DynType), read: object.spec}
	placesField = texts(func(o object) []string { return o.Ask.Options[o.option].Places })

	alternativeShape = newShape("Alternative", map[string]field{"spec": specField, "locations": placesField})

	requestShape = newShape("Request", map[string]field{
		"kind":          text(func(o object) string { return string(o.Kind) }),
		"name":          text(func(o object) string { return o.Name }),
		"project":       text(func(o object) string { return o.Project }),
		"strategy":      text(func(o object) string { return string(cmp.Or(o.Ask.Strategy, capacity.Ordered)) }),
		"onLoss":        text(func(o object) string { return string(cmp.Or(o.Ask.OnLoss, capacity.ReleaseOnLoss)) }),
		"owner":         text(func(o object) string { return o.Ask.Owner }),
		"justification": text(func(o object) string { return o.Ask.Justification }),
		"template":      text(func(o object) string { return o.Ask.Template }),
		"sshKeys":       texts(func(o object) []string { return o.Ask.SSHKeys }),
		"priority":      count(func(o object) int64 { return int64(o.Ask.Priority) }),
		"reclaimable":   flag(func(o object) bool { return o.Ask.Reclaimable }),
		"protected":     flag(func(o object) bool { return o.Ask.Protected }),
		"spec":          specField,
		"locations":     placesField,
		"alternatives":  {celType: cel.ListType(alternativeShape.celType), read: object.alternatives},
		"labels": {
			celType: cel.MapType(cel.StringType, cel.StringType),
			read:    func(o object) ref.Val { return types.NewStringStringMap(types.DefaultTypeAdapter, o.Ask.Labels) },
		},
		"duration": {
			celType: cel.DurationType,
			read:    func(o object) ref.Val { return types.Duration{Duration: o.duration()} },
			given:   func(o object) bool { return o.Ask.Duration != 0 },
		},
		"waitTimeout": {
			celType: cel.DurationType,
			read: func(o object) ref.Val {
				return types.Duration{Duration: cmp.Or(o.Ask.WaitTimeout, capacity.DefaultWaitTimeout)}
			},
		},
		"startAt": moment(func(o object) time.Time { return o.Ask.StartAt }, 0),
		"endBy":   moment(func(o object) time.Time { return o.Ask.EndBy }, capacity.Forever),
	})

	footprintShape = newShape("Footprint", map[string]field{
		"tpuChips":  count(func(o object) int64 { return o.lines.Total(capacity.TPUChips) }),
		"gpus":      count(func(o object) int64 { return o.lines.Total(capacity.GPUs) }),
		"vcpus":     count(func(o object) int64 { return o.lines.Total(capacity.VCPUs) }),
		"resources": amountsBy(func(line capacity.Line) string { return line.Resource }),
		"tiers":     amountsBy(func(line capacity.Line) string { return string(line.Tier) }),
	})

	costShape = newShape("Cost", map[string]field{
		"hourlyUsd": {celType: cel.DoubleType, read: object.hourlyUSD},
		"totalUsd":  {celType: cel.DoubleType, read: object.totalUSD},
	})

	tenantShape = newShape("Tenant", map[string]field{
		"name": text(func(o object) string { return o.Tenant }),
		"held": held(func(o object) *capacity.Footprint { return &o.TenantHeld }),
	})

	userShape = newShape("User", map[string]field{
		"subject": text(func(o object) string { return o.Subject }),
		"groups":  texts(func(o object) []string { return o.Groups }),
		"held":    held(func(o object) *capacity.Footprint { return &o.UserHeld }),
	})
)

func text(get func(object) string) field {
	return field{celType: cel.StringType, read: func(o object) ref.Val { return types.String(get(o)) }}
}

func count(get func(object) int64) field {
	return field{celType: cel.IntType, read: func(o object) ref.Val { return types.Int(get(o)) }}
}

func flag(get func(object) bool) field {
	return field{celType: cel.BoolType, read: func(o object) ref.Val { return types.Bool(get(o)) }}
}

func texts(get func(object) []string) field {
	return field{celType: cel.ListType(cel.StringType), read: func(o object) ref.Val {
		return types.NewStringList(types.DefaultTypeAdapter, get(o))
	}}
}

// moment is a time that reads as now plus the offset when it is absent.
func moment(get func(object) time.Time, offset time.Duration) field {
	given := func(o object) bool { return !get(o).IsZero() }
	return field{celType: cel.TimestampType, given: given, read: func(o object) ref.Val {
		if !given(o) {
			return types.Timestamp{Time: o.Now.Add(offset).UTC()}
		}
		return types.Timestamp{Time: get(o).UTC()}
	}}
}

func amountsBy(key func(capacity.Line) string) field {
	return field{celType: cel.MapType(cel.StringType, cel.IntType), read: func(o object) ref.Val {
		amounts := make(map[string]int64, len(*o.lines))
		for _, line := range *o.lines {
			amounts[key(line)] += line.Amount
		}
		return types.DefaultTypeAdapter.NativeToValue(amounts)
	}}
}

func held(get func(object) *capacity.Footprint) field {
	return field{celType: footprintShape.celType, read: func(o object) ref.Val {
		return object{scope: o.scope, shape: footprintShape, lines: get(o)}
	}}
}

func (o object) spec() ref.Val {
	if o.specs[o.option] == nil {
		var tree map[string]any
		if body := o.Ask.Options[o.option].Spec; len(body) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(body))
			decoder.UseNumber()
			if err := decoder.Decode(&tree); err != nil {
				return types.NewErr("read the spec: %v", err)
			}
		}
		o.specs[o.option] = types.NewStringInterfaceMap(types.DefaultTypeAdapter, tree)
	}
	return o.specs[o.option]
}

// alternatives lists the options other than the one being judged.
func (o object) alternatives() ref.Val {
	var others []ref.Val
	for i := range o.Ask.Options {
		if i != o.option {
			others = append(others, object{scope: &scope{Facts: o.Facts, option: i, specs: o.specs}, shape: alternativeShape})
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, others)
}

// duration is the longest that the request may be kept. Berth never deletes a
// protected request, whatever its duration says.
func (o object) duration() time.Duration {
	if o.Ask.Duration == 0 || o.Ask.Protected {
		return capacity.Forever
	}
	return min(o.Ask.Duration+min(o.Extension, capacity.Forever), capacity.Forever)
}

func (o object) hourlyUSD() ref.Val {
	if o.option >= len(o.HourlyUSD) || o.HourlyUSD[o.option] == nil {
		return types.Double(math.Inf(1))
	}
	return types.Double(o.HourlyUSD[o.option].InexactFloat64())
}

// totalUSD multiplies decimals and rounds once, so that a cost of exactly the
// figure in a rule is not above it.
func (o object) totalUSD() ref.Val {
	if hourly := o.hourlyUSD(); hourly == types.Double(0) || hourly == types.Double(math.Inf(1)) {
		return hourly
	}
	run := o.duration()
	if o.Ask.Duration == 0 && !o.Ask.Protected && !o.Ask.EndBy.IsZero() {
		run = max(min(o.Ask.EndBy.Sub(o.Now), o.Ask.EndBy.Sub(o.Ask.StartAt)), 0)
	}
	if run >= capacity.Forever {
		return types.Double(math.Inf(1))
	}
	total := o.HourlyUSD[o.option].Mul(decimal.NewFromInt(int64(run))).Div(decimal.NewFromInt(int64(time.Hour)))
	return types.Double(total.InexactFloat64())
}
