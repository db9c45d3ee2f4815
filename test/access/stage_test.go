package access

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// Every role is held in home, and none in rival.
const home, rival = "home", "rival"

const zone = "us-central1-a"

// stage is a replica without a worker, so that nothing is stored but what a call stores.
type stage struct {
	*servertest.Env
	t        *testing.T
	receiver string
	commits  atomic.Int64
	names    int
}

func newStage(t *testing.T) *stage {
	t.Helper()
	receiver := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(receiver.Close)
	s := &stage{t: t, receiver: receiver.URL}
	s.Env = servertest.Start(t, servertest.Options{Configure: func(c *server.Config) {
		c.Roles = []string{server.RoleAPI}
		c.AroundCommit = func(commit func() error) error { s.commits.Add(1); return commit() }
	}})
	s.Tenant(home)
	s.Tenant(rival)
	s.Admin.Put("/v1/pools/all", `{"capacity": 100000, "shares": {"home": {"guaranteed": 9000}, "rival": {"guaranteed": 9000}}}`).Want(http.StatusCreated)
	s.Admin.Put("/v1/policies/review", wire.Policy{When: `"review" in request.labels`, Effect: wire.EffectRequireApproval}).Want(http.StatusCreated)
	s.Admin.Put("/v1/settings", settings).Want(http.StatusOK)
	for _, tenant := range []string{home, rival} {
		s.User(author(tenant), tenant, wire.RoleMember)
	}
	return s
}

const settings = `{"paused": false, "retention": {"events": "365d"}, "webhookAllowedNetworks": ["127.0.0.1/32"]}`

// author is a member whom no test calls as.
func author(tenant string) string { return "author@" + tenant + ".example.com" }

func (s *stage) name() string {
	s.names++
	return fmt.Sprint("n", s.names)
}

// target is what a call is made on: the values for its route, and its body.
type target struct {
	// tenant may be changed by an operation that uses its tenant up.
	tenant string
	// id stands for any other parameter of the route.
	id   string
	body string
	// owner is whom a request belongs to.
	owner string
	// strangers have no role in the tenant.
	strangers roles
}

func (at target) path(route string) string {
	path := strings.Replace(route, "{tenant}", at.tenant, 1)
	if open := strings.IndexByte(path, '{'); open >= 0 {
		path = path[:open] + url.PathEscape(at.id) + path[strings.IndexByte(path, '}')+1:]
	}
	return path
}

// arrangement makes what a call needs in order to succeed.
type arrangement func(s *stage, at *target)

func (s *stage) arrange(c operationCase, tenant, owner string) target {
	at := target{tenant: tenant, id: s.name(), owner: owner, strangers: outsider}
	if tenant == rival {
		at.strangers = signedIn
	}
	for _, arrange := range c.needs {
		arrange(s, &at)
	}
	return at
}

// sends gives the call a body, in which ID, TENANT, OWNER and RECEIVER stand for the target's.
func sends(body string) arrangement {
	return func(s *stage, at *target) {
		at.body = strings.NewReplacer("ID", at.id, "TENANT", at.tenant, "OWNER", at.owner, "RECEIVER", s.receiver).Replace(body)
	}
}

// stored has an admin store the body first.
func stored(method, route, body string) arrangement {
	return func(s *stage, at *target) {
		made := *at
		sends(body)(s, &made)
		s.Admin.Call(method, made.path(route), made.body).Want(http.StatusOK, http.StatusCreated)
	}
}

func named(id string) arrangement { return func(_ *stage, at *target) { at.id = id } }

func person(_ *stage, at *target) { at.id += "@example.com" }

func atGoogle(kind sim.Kind, body, state string) arrangement {
	return func(s *stage, at *target) {
		key := sim.Key{Kind: kind, Project: servertest.Project, Location: zone, Name: at.id}
		if _, err := s.Sim.Put(key, json.RawMessage(strings.ReplaceAll(body, "ID", at.id))); err != nil {
			s.t.Fatal(err)
		}
		if err := s.Sim.SetState(key, state); err != nil {
			s.t.Fatal(err)
		}
	}
}

// running makes a request without a worker's help, by importing it.
func running(kind sim.Kind, body, state string) arrangement {
	return func(s *stage, at *target) {
		atGoogle(kind, body, state)(s, at)
		stored(http.MethodPost, "/v1/tenants/{tenant}/imports", importOf(kind))(s, at)
	}
}

func importOf(kind sim.Kind) string {
	return `{"kind": "` + string(kind) + `", "id": "ID", "location": "` + zone + `", "owner": "OWNER", "protected": false}`
}

// operation is one of openapi.yaml's, with its case.
type operation struct {
	*openapi3.Operation
	operationCase
	method, route string
	parameters    openapi3.Parameters
}

// operations fails the test unless the operations and the cases are the same.
func operations(t *testing.T) (all []operation) {
	t.Helper()
	left := maps.Clone(cases)
	for route, path := range servertest.Description().Paths.Map() {
		for method, op := range path.Operations() {
			c, has := left[op.OperationID]
			if !has {
				t.Fatalf("%s has no case; add one that says who may call it", op.OperationID)
			}
			delete(left, op.OperationID)
			all = append(all, operation{op, c, method, route, slices.Concat(path.Parameters, op.Parameters)})
		}
	}
	for id := range left {
		t.Fatalf("the case %s is of no operation", id)
	}
	slices.SortFunc(all, func(a, b operation) int { return strings.Compare(a.OperationID, b.OperationID) })
	return all
}
