package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
)

var mistakes = map[string][]string{
	" \n":                                  {"is empty"},
	"footprint.tpuchips > 16":              {"line 1, column 10", "'tpuchips'", "footprint.{gpus,resources,tiers,tpuChips,vcpus}"},
	"true &&\n  user.held.chips > 1":       {"line 2, column 12", "'chips'"},
	"has(request.lables)":                  {"'lables'", "labels"},
	"request.alternatives[0].zone == ''":   {"'zone'"},
	"requst.name == ''":                    {"line 1, column 1", "'requst'", "cost, footprint, request, tenant, user"},
	"request.kind == tpuNode":              {"column 17", "quotes"},
	"footprint.gpus":                       {"type int", "compare it"},
	"request.spec.spot":                    {"type dyn", "== true"},
	"footprint.gpus > '4'":                 {"column 16", "int()"},
	"request.duration > '8h'":              {"column 18", `duration("8h")`},
	"request.duration > duration('1w')":    {`duration("7d")`},
	"request.endBy > timestamp('Friday')":  {`timestamp("2030`},
	"request.name.matches('(')":            {"RE2"},
	"footprint.gpus = 4":                   {"column 16", "=="},
	"footprint.gpus > 4 and true":          {"column 20", "&&"},
	"request.name == “x”":                  {"straight quotes"},
	"int('x') > 0":                         {"constant"},
	strings.Repeat("true || ", 2000) + "x": {"split"},
	strings.Repeat("(", 500) + "true" + strings.Repeat(")", 500): {"split"},
}

func TestAMistakeIsRefusedWithItsPositionAndARemedy(t *testing.T) {
	for when, parts := range mistakes {
		_, err := policy.Compile(approval("p", when))
		refusal, ok := errors.AsType[*capacity.Error](err)
		if !ok || refusal.Code != capacity.Invalid || refusal.Fields[0].Field != "when" {
			t.Errorf("%.50q: %v, want INVALID on when", when, err)
			continue
		}
		for _, part := range parts {
			if !strings.Contains(refusal.Detail, part) {
				t.Errorf("%.50q: %q lacks %q", when, refusal.Detail, part)
			}
		}
	}
}

func TestUsesHeldIsTrueWheneverHeldCanBeReached(t *testing.T) {
	for when, want := range map[string]bool{
		`tenant.name == "held" && "a" in user.groups`: false,
		`request.labels.held == "x"`:                  false,
		`tenant.held.gpus > 0`:                        true,
		`.user.held.gpus > 0`:                         true,
		`has(user.held)`:                              true,
		`user.?held.gpus.orValue(0) > 0`:              true,
		`dyn(tenant)["held"].gpus > 0`:                true,
		`[user].exists(u, u.held.gpus > 0)`:           true,
	} {
		if got := compile(t, approval("p", when))[0].UsesHeld(); got != want {
			t.Errorf("%s: %t", when, got)
		}
	}
}

func FuzzAConditionIsRefusedOrJudged(f *testing.F) {
	for when := range mistakes {
		f.Add(when[:min(len(when), 200)])
	}
	f.Add(`cost.hourlyUsd * 24 == 3 || berth.Request{name: "x"} == request || "%s".format([user]) == ""`)
	f.Fuzz(func(t *testing.T, when string) {
		rule, err := policy.Compile(approval("p", when))
		if err != nil {
			if capacity.CodeOf(err) != capacity.Invalid {
				t.Fatal(err)
			}
			return
		}
		if v := policy.Judge([]*policy.Rule{rule}, withAlternative()); len(v.Denials)+len(v.Required) > 1 {
			t.Fatalf("one rule spoke twice: %+v", v)
		}
	})
}
