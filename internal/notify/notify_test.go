package notify_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/notify"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

func TestEveryTypeArrivesSignedAndWithoutGooglesWordsOrACommand(t *testing.T) {
	t.Parallel()
	env, r := start(t), newReceiver(t, http.StatusOK)
	env.Sim.SetMetrics(sim.Metrics{Interval: 100 * time.Millisecond})
	hook := r.subscribe(env, teamHook)
	submit := func(name, more string) wire.Request {
		return servertest.As[wire.Request](env.Admin.Post(requests, tpu(name, more)))
	}

	brief := submit("brief", `"duration": "11s", "owner": "admin",`)
	ready := r.await(t, "request.active", "brief").Data
	if ready.URL != publicURL+"/ui/tenants/vision/requests/"+brief.ID || ready.Owner != "admin" || ready.Kind != "tpuNode" {
		t.Errorf("ready: %+v", ready)
	}

	const echo = "startup-script: export KEY=hunter2"
	env.Sim.Inject(sim.Fault{
		Verb: sim.Create, Name: "refused", Effect: sim.Refuse, Error: &sim.Error{Status: http.StatusBadRequest, Message: echo},
	})
	submit("refused", "")
	r.await(t, "request.failed", "refused")
	if told := servertest.As[wire.Request](env.Admin.Get(requests + "/refused")).Message; !strings.Contains(told, echo) {
		t.Errorf("the request lacks Google's words: %s", told)
	}

	submit("doomed", `"run": {"setup": "login hunter2", "command": "train hunter2", "env": {"hunter2": "hunter2"}},`)
	r.await(t, "request.active", "doomed")
	doomed := sim.Key{Kind: "tpuNode", Project: servertest.Project, Location: "us-west4-a", Name: "doomed"}
	causes := func(err error, notification string) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		r.await(t, notification, "doomed")
	}
	causes(env.Sim.Exit(doomed, sim.EveryWorker, 3), "request.finished")
	causes(errors.Join(env.Sim.Edit(doomed, json.RawMessage(`{"healthDescription": "`+echo+`"}`)),
		env.Sim.SetHealth(doomed, "TIMEOUT")), "request.unhealthy")
	causes(env.Sim.SetMaintenance(doomed, &sim.Maintenance{Type: "SCHEDULED", Status: "PENDING"}), "request.maintenance")
	causes(env.Sim.Fail(doomed, &sim.Error{Code: 13, Message: echo}), "request.lost")
	submit("lazy", `"idleTimeout": "2s", "run": {"command": "sleep hunter2"},`)
	r.await(t, "request.active", "lazy")
	lazy := doomed
	lazy.Name = "lazy"
	if err := env.Sim.SetLoad(lazy, sim.Load{}); err != nil {
		t.Fatal(err)
	}
	r.await(t, "request.idle", "lazy")
	env.Admin.Get(requests + "/lazy?wait=60s&until=RELEASED").Want(http.StatusOK)
	r.await(t, "request.expiring", "brief")
	env.Admin.Get(requests + "/brief?wait=60s&until=RELEASED").Want(http.StatusOK)

	env.Admin.Put("/v1/pools/v5e",
		`{"resource": "tpu/v5e", "capacity": 4, "notice": "1h", "shares": {"vision": {"guaranteed": 4}}}`).Want(http.StatusOK)
	submit("modest", `"reclaimable": true, "duration": "1h",`)
	r.await(t, "request.active", "modest")
	submit("urgent", `"priority": 10, "duration": "1h",`)
	r.await(t, "request.reclaim_notice", "modest")
	env.Admin.Delete(requests + "/modest").Want(http.StatusAccepted)
	r.await(t, "request.active", "urgent")

	submit("booked", `"duration": "1h", "startAt": "`+time.Now().Add(48*time.Hour).UTC().Format(time.RFC3339)+`",`)
	env.Admin.Put("/v1/pools/tpus?force=true", `{"resource": "tpu/*", "capacity": 0}`).Want(http.StatusCreated)
	r.await(t, "booking.broken", "booked")
	env.Admin.Delete(requests + "/booked").Want(http.StatusAccepted)
	env.Admin.Delete("/v1/pools/tpus?force=true").Want(http.StatusOK)

	askApproval(env, "large")
	r.await(t, "request.pending_approval", "large")
	env.Admin.Post(requests+"/urgent/extend", `{"by": "1h"}`).Want(http.StatusOK, http.StatusAccepted)
	r.await(t, "change.pending_approval", "urgent")

	env.Admin.Delete(requests + "/large").Want(http.StatusAccepted)
	env.Admin.Delete(requests + "/urgent").Want(http.StatusAccepted)
	env.Admin.Get(requests + "/urgent?wait=60s&until=RELEASED").Want(http.StatusOK)
	env.Admin.Put("/v1/pools/v5e",
		`{"resource": "tpu/v5e", "capacity": 4, "hourlyUsdPerUnit": 60, "shares": {"vision": {"guaranteed": 4}}}`).
		Want(http.StatusOK)
	env.Admin.Put("/v1/tenants/vision", `{"projects": [{"id": "`+servertest.Project+`"}], "monthlyBudgetUsd": 650}`).
		Want(http.StatusOK)
	// It costs $560, and starts at noon so that all of that falls in one month.
	noon := time.Now().UTC().Truncate(24 * time.Hour).Add(60 * time.Hour)
	submit("dear", `"duration": "140m", "startAt": "`+noon.Format(time.RFC3339)+`",`)
	r.await(t, "budget.nearly_spent", "")

	verifier, err := standardwebhooks.NewWebhook(hook.Secret)
	if err != nil {
		t.Fatal(err)
	}
	// The inventory's events belong to no tenant, so a tenant's webhook never gets them.
	unseen := slices.DeleteFunc(notify.Types(), func(e capacity.EventType) bool { return e == capacity.EventUnmanaged })
	for _, p := range r.accepted() {
		if err := verifier.Verify(p.body, p.header); err != nil || bytes.Contains(p.body, []byte("hunter2")) {
			t.Errorf("%s: %v", p.body, err)
		}
		if i := slices.Index(unseen, p.Type); i >= 0 {
			unseen = slices.Delete(unseen, i, i+1)
		}
	}
	if len(unseen) > 0 {
		t.Errorf("never sent: %v", unseen)
	}
}

func TestAWebhookHearsOnlyOfItsTenantItsTypesAndItsOwnTime(t *testing.T) {
	t.Parallel()
	env := start(t, server.RoleAPI)
	env.Tenant("speech")
	platform, late, others := newReceiver(t, http.StatusOK), newReceiver(t, http.StatusOK), newReceiver(t, http.StatusOK)
	platform.subscribe(env, "/v1/webhooks/all")
	others.subscribe(env, "/v1/webhooks/failures", "request.failed")
	others.subscribe(env, "/v1/tenants/speech/webhooks/team")
	askApproval(env, "early")
	env.Admin.Put(teamHook, wire.WebhookInput{URL: late.url, Format: wire.WebhookFormatSlack}).Want(http.StatusCreated)
	askApproval(env, "late")

	env.Replica(func(c *server.Config) { c.Roles = []string{server.RoleWorker} })
	awaitLog(t, env, "/v1/webhooks/all", 2, delivered)
	awaitLog(t, env, teamHook, 1, delivered)
	if body := string(late.accepted()[0].body); !strings.HasPrefix(body, `{"text":`) || !strings.Contains(body, "vision/late") {
		t.Errorf("Slack was sent %s", body)
	}
	stray := append(deliveries(env, "/v1/webhooks/failures"), deliveries(env, "/v1/tenants/speech/webhooks/team")...)
	if len(stray) > 0 {
		t.Errorf("stray deliveries: %+v", stray)
	}
}

func TestAReceiverThatComesBackGetsEveryEventOnceFromAnyReplica(t *testing.T) {
	t.Parallel()
	first, r := start(t), newReceiver(t, http.StatusServiceUnavailable)
	r.subscribe(first, teamHook)
	env := first.Replica(nil)
	names := strings.Fields("a b c d e f g h")
	askApproval(first, names...)
	awaitLog(t, env, teamHook, len(names), func(d wire.Delivery) bool {
		return d.Attempts > 1 && d.LastStatus == http.StatusServiceUnavailable
	})
	first.Stop()
	env.Replica(nil)
	r.status.Store(http.StatusOK)

	log := awaitLog(t, env, teamHook, len(names), delivered)
	for i, name := range names {
		id, logged := r.await(t, "request.pending_approval", name).header.Get("Webhook-Id"), log[len(log)-1-i]
		if id != logged.ID || logged.LastError != "" || logged.NextAttemptAt != nil {
			t.Errorf("%s arrived as %s and is logged as %+v", name, id, logged)
		}
	}
	if got := len(r.accepted()); got != len(names) {
		t.Errorf("%d posts for %d events", got, len(names))
	}
	page := servertest.As[wire.DeliveryList](env.Admin.Get(teamHook + "/deliveries?pageSize=5"))
	rest := servertest.As[wire.DeliveryList](env.Admin.Get(teamHook + "/deliveries?pageToken=" + page.NextPageToken))
	if len(rest.Items) != 3 || rest.Items[0].ID != log[5].ID {
		t.Errorf("the second page: %+v", rest)
	}
}

func TestAReceiverThatHangsDelaysNeitherOthersNorAStop(t *testing.T) {
	t.Parallel()
	env, slow, quick := start(t), newReceiver(t, hang), newReceiver(t, http.StatusOK)
	slow.subscribe(env, "/v1/webhooks/slow")
	quick.subscribe(env, teamHook)
	// If each waited for a timeout, they would take longer than the test's patience.
	names := strings.Fields("a b c d e f g h")
	for _, name := range names {
		env.Admin.Post(requests, tpu(name, "")).Want(http.StatusCreated)
		quick.await(t, "request.active", name)
	}
	servertest.Eventually(t, "the slow one is tried", func() bool { return slow.tries.Load() > 0 })
	env.Stop()
	slow.status.Store(http.StatusOK)
	awaitLog(t, env.Replica(nil), "/v1/webhooks/slow", len(names), delivered)
}

func TestLoopbackIsRefusedUntilAllowedAndRedirectsAlways(t *testing.T) {
	t.Parallel()
	env, r := start(t), newReceiver(t, http.StatusTemporaryRedirect)
	env.Admin.Put("/v1/settings", `{}`).Want(http.StatusOK)
	r.subscribe(env, teamHook)
	askApproval(env, "a")
	if d := awaitLog(t, env, teamHook, 1, failing)[0]; !strings.Contains(d.LastError, "webhookAllowedNetworks") ||
		r.tries.Load() > 0 {
		t.Errorf("%+v after %d posts", d, r.tries.Load())
	}
	env.Admin.Put("/v1/settings", `{"webhookAllowedNetworks": ["127.0.0.1/32"]}`).Want(http.StatusOK)
	awaitLog(t, env, teamHook, 1, func(d wire.Delivery) bool {
		return strings.Contains(d.LastError, "redirect") && !delivered(d)
	})

	env.Admin.Put(teamHook, wire.WebhookInput{URL: r.url + "?v=2"}).Want(http.StatusOK)
	told := env.Log() + string(env.Admin.Get("/v1/tenants/-/events").Want(http.StatusOK).Body) +
		string(env.Admin.Get(teamHook+"/deliveries").Body)
	if strings.Contains(told, secretPath) || !strings.Contains(told, "webhook.updated") ||
		!strings.Contains(told, "was not delivered") {
		t.Errorf("the log, events and deliveries say:\n%s", told)
	}
}

// storeAt opens the database with a clock that is ahead by that much.
func storeAt(t *testing.T, env *servertest.Env, ahead time.Duration) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), env.Config.DatabaseURL,
		store.Options{Now: func() time.Time { return time.Now().Add(ahead) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// notifyAt runs a notifier whose clock is ahead, until stop is called.
func notifyAt(t *testing.T, env *servertest.Env, ahead time.Duration) (stop func()) {
	t.Helper()
	s := storeAt(t, env, ahead)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	running.Go(func() { notify.New(s, notify.Options{Log: slog.New(slog.DiscardHandler)}).Run(ctx) })
	return func() { cancel(); running.Wait() }
}

func TestADeliveryOutlivesADeadReplicaIsGivenUpAfterDaysAndIsThenForgotten(t *testing.T) {
	t.Parallel()
	env, r := start(t, server.RoleAPI), newReceiver(t, http.StatusInternalServerError)
	r.subscribe(env, teamHook)
	askApproval(env, "a")
	runUntil := func(ahead time.Duration, count int, passes func(wire.Delivery) bool) {
		t.Helper()
		defer notifyAt(t, env, ahead)()
		awaitLog(t, env, teamHook, count, passes)
	}
	runUntil(0, 1, failing)

	dead := storeAt(t, env, time.Hour)
	hooks, err := dead.Webhooks(t.Context(), "vision")
	if err != nil {
		t.Fatal(err)
	}
	held, _, err := dead.LeaseDelivery(t.Context(), hooks[0].ID, time.Minute)
	if held == nil {
		t.Fatalf("no lease: %v", err)
	}
	r.status.Store(http.StatusBadGateway)
	runUntil(25*time.Hour, 1, func(d wire.Delivery) bool {
		return d.LastStatus == http.StatusBadGateway && d.State == wire.DeliveryStatePending
	})
	held.State, held.DueAt = string(wire.DeliveryStateDelivered), nil
	if err := dead.FinishDelivery(t.Context(), held); err != nil {
		t.Fatal(err)
	}

	runUntil(73*time.Hour, 1, func(d wire.Delivery) bool { return d.State == wire.DeliveryStateFailed && d.NextAttemptAt == nil })
	env.Admin.Put("/v1/settings", `{"retention": {"deliveries": "1d"}}`).Want(http.StatusOK)
	runUntil(98*time.Hour, 0, delivered)
}
