package admission_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
)

func TestTheManualsExamplesHold(t *testing.T) { runPage(t, "../../docs/quota.md") }

func TestScenariosHold(t *testing.T) { runPage(t, "testdata/scenarios.md") }

var example = regexp.MustCompile("(?ms)^#+ ([^\n]+)|^```quota\n(.*?)^```")

// runPage runs each example on the page, named by the heading above it.
func runPage(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	heading, examples := "", 0
	for _, match := range example.FindAllStringSubmatch(string(page), -1) {
		if heading = cmp.Or(match[1], heading); match[2] == "" {
			continue
		}
		examples++
		t.Run(heading, func(t *testing.T) {
			s := script{world: newWorld(t)}
			for line := range strings.Lines(match[2]) {
				s.line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
				s.runLine()
			}
			if s.checks == 0 {
				t.Error("the example checks nothing")
			}
		})
	}
	if examples == 0 {
		t.Error("the page has no examples")
	}
}

// script runs the lines of one example.
type script struct {
	*world
	line   string
	checks int
	// refusals has the errors of the requests that were turned down.
	refusals map[string]error
}

func (s *script) runLine() {
	words := strings.Fields(s.line)
	if len(words) > 0 && strings.Contains(words[0], ":") {
		if at := s.clock(words[0]); at.After(s.now) {
			s.runUntil(at)
		}
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	switch verb, name, rest := words[0], words[1], words[2:]; verb {
	case "pool":
		s.setPool(name, rest)
	case "share":
		s.setShare(name, rest[0], rest[1:])
	case "google":
		s.deletion = s.duration(strings.TrimPrefix(name, "deletes="))
	case "ask":
		s.ask(name, rest[0], rest[1:])
	case "change":
		r := s.all[name]
		r.Held, r.HeldReclaimable, r.Choices, r.queued = r.hold.Demand, r.Reclaimable, nil, true
		s.describe(r, rest)
	case "extend":
		w := s.all[name].Waiter
		w.Held, w.EndBy, w.Duration = s.all[name].hold.Demand, s.clock(rest[0]), 0
		s.refusals = map[string]error{name: admission.CheckWindow(s.snapshot(true), w)}
	case "release":
		s.release(s.all[name])
	case "see":
		s.see(name, rest)
	default:
		s.t.Fatalf("%s: unknown verb", s.line)
	}
}

func (s *script) setPool(name string, words []string) {
	pool := s.pools.Get(name)
	if pool == nil {
		pool = &capacity.Pool{Name: name, Shares: map[string]capacity.Share{}, MaxWait: capacity.DefaultMaxWait}
		s.pools = append(s.pools, pool)
		slices.SortFunc(s.pools, func(a, b *capacity.Pool) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "capacity":
			pool.Capacity = s.number(value)
		case "minRun":
			pool.MinRun = s.duration(value)
		case "notice":
			pool.Notice = s.duration(value)
		case "maxWait":
			pool.MaxWait = s.duration(value)
		case "paused", "resumed":
			pool.Paused = key == "paused"
		case "countUnmanaged":
			pool.CountUnmanaged = true
		case "unmanaged":
			s.unmanaged[name] = s.number(value)
		default:
			s.t.Fatalf("%s: unknown setting %s", s.line, key)
		}
	}
}

func (s *script) setShare(pool, tenant string, words []string) {
	set := map[string]int64{"weight": 1}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if set[key] = s.number(value); key == "guaranteed" {
			set["limit"], set["lendLimit"] = set[key], set[key]
		}
	}
	s.pools.Get(pool).Shares[tenant] = capacity.Share{
		Guaranteed: set["guaranteed"], Limit: set["limit"], LendLimit: set["lendLimit"], Weight: float64(set["weight"]),
	}
	s.addTenant(tenant)
}

func (s *script) addTenant(name string) {
	if name != capacity.EveryTenant && !slices.Contains(s.tenants, name) {
		s.tenants = append(s.tenants, name)
	}
}

func (s *script) ask(name, tenant string, words []string) {
	s.addTenant(tenant)
	r := &request{Waiter: capacity.Waiter{ID: name, Tenant: tenant}}
	s.describe(r, words)
	err := admission.NeverFits(s.pools, s.tenants, r.Waiter)
	if err == nil && !r.StartAt.IsZero() {
		r.EndBy = r.StartAt.Add(r.Duration)
		err = admission.CheckWindow(s.snapshot(true), r.Waiter)
	}
	if s.refusals = map[string]error{name: err}; err == nil {
		s.submit(r.Waiter).requeue = r.requeue
	}
}

func (s *script) describe(r *request, words []string) {
	r.Choices = []capacity.Demand{{}}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "or":
			r.Choices = append(r.Choices, capacity.Demand{})
		case "race":
			r.Race = true
		case "reclaimable", "firm":
			r.Reclaimable = key == "reclaimable"
		case "requeue":
			r.requeue = true
		case "backingOff":
			r.Parked = true
		case "priority":
			r.Priority = int(s.number(value))
		case "duration":
			r.Duration = s.duration(value)
		case "endBy":
			r.EndBy = s.clock(value)
		case "startAt":
			r.StartAt = s.clock(value)
		default:
			r.Choices[len(r.Choices)-1][key] = s.number(value)
		}
	}
}

// see checks that each word is among the facts about the request.
func (s *script) see(name string, words []string) {
	s.checks++
	s.settle()
	facts := s.facts(name)
	for _, word := range words {
		if !slices.Contains(facts, word) {
			s.t.Fatalf("%s: got %v", s.line, facts)
		}
	}
}

func (s *script) facts(name string) []string {
	r := s.all[name]
	if err := s.refusals[name]; err != nil {
		facts := append(strings.Fields(err.Error()), string(capacity.CodeOf(err)))
		if free := regexp.MustCompile(`starts at \S+T(\d\d:\d\d):00Z`).FindStringSubmatch(err.Error()); free != nil {
			facts = append(facts, "earliest="+free[1])
		}
		return facts
	}
	switch {
	case r.queued:
		e := admission.Explain(s.snapshot(true), name)[name]
		for id, other := range s.all {
			if other.Tenant != r.Tenant && (strings.Contains(e.Message, "tenant "+other.Tenant) || len(id) > 6 && strings.Contains(e.Message, id)) {
				s.t.Fatalf("%s: %q names another tenant or its request", s.line, e.Message)
			}
		}
		return []string{"QUEUED", string(e.Reason), "pool=" + e.Pool, fmt.Sprint("position=", e.Position), fmt.Sprint("shortBy=", e.ShortBy), "estimate=" + clock(e.EstimatedStart)}
	case r.hold == nil && r.reclaims > 0:
		return []string{"RECLAIMED"}
	case r.hold == nil:
		return []string{"RELEASED"}
	case r.hold.Leaving && r.hold.EndsAt.After(s.now):
		return []string{"ACTIVE", "noticeUntil=" + clock(r.hold.EndsAt)}
	case r.hold.Leaving:
		return []string{"RELEASING"}
	}
	facts := []string{"ACTIVE", "since=" + clock(r.hold.AdmittedAt)}
	var holds []string
	for _, pool := range slices.Sorted(maps.Keys(r.hold.Demand)) {
		holds = append(holds, fmt.Sprint(pool, ":", r.hold.Demand[pool]))
	}
	return append(facts, "holds="+strings.Join(holds, ","))
}

func (s *script) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.t.Fatalf("%s: %v", s.line, err)
	}
	return n
}

func (s *script) duration(text string) time.Duration {
	d, err := capacity.ParseDuration(text)
	if err != nil {
		s.t.Fatalf("%s: %v", s.line, err)
	}
	return d
}

func (s *script) clock(text string) time.Time {
	return midnight.Add(s.duration(strings.Replace(text, ":", "h", 1) + "m"))
}
