package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestAListIsFilteredAndPagedNewestFirst(t *testing.T) {
	l := openLab(t)
	l.run(tpuOf("a", 16).with("labels", object{"team": "x", "run": "1=2"}))
	l.submit(tpuOf("b", 4).with("labels", object{"team": "x"}))
	l.await(requestIn(l.bob.Post(visionRequests, machinesOf("c", 1))), wire.StateActive)
	l.sam.Post(speechRequests, machinesOf("d", 1)).Want(http.StatusCreated)
	for query, want := range map[string]string{
		"": "c b a", "state=QUEUED": "b", "state=active,QUEUED&state=ACTIVE": "c b a", "kind=reservation": "c", "owner=me": "b a",
		"owner=bob@example.com": "c", "label=team=x": "b a", "label=team=x&label=run=1=2": "a",
		"stuckFor=1ms": "b", "stuckFor=1h": "",
	} {
		for _, path := range []string{visionRequests, "/v1/tenants/-/requests"} {
			expect(t, path+"?"+query, strings.Join(listed(l.ada.Get(path+"?"+query)), " "), want)
		}
	}
	for _, field := range []string{"state", "kind", "owner", "label", "awaiting", "stuckFor", "pageToken"} {
		l.ada.Get(visionRequests+"?"+field+"=nonsense").Refused(wire.CodeInvalid, field)
	}
	l.sam.Get(visionRequests).Refused(wire.CodeNotFound)
	l.Admin.Get("/v1/tenants/absent/requests").Refused(wire.CodeNotFound)

	var pages [][]string
	for token := ""; len(pages) == 0 || token != ""; {
		resp := l.Admin.Get("/v1/tenants/-/requests?pageSize=2&pageToken=" + token)
		pages, token = append(pages, listed(resp)), servertest.As[wire.RequestList](resp).NextPageToken
	}
	expect(t, "pages", pages, [][]string{{"d", "c"}, {"b", "a"}})
}

func TestPositionsHoldBeyondTheHeadOfTheQueue(t *testing.T) {
	l := openLab(t)
	l.run(tpuOf("holder", 16))
	const queued = 90
	for i := 1; i <= queued; i++ {
		l.submit(tpuOf(fmt.Sprint("r", i), 4))
	}
	for _, r := range servertest.As[wire.RequestList](l.ada.Get(visionRequests + "?state=QUEUED&pageSize=30")).Items {
		expect(t, "position in a list", fmt.Sprint("r", r.Queue.Position), r.Name)
	}
	for _, i := range []int{1, 64, 65, 66, queued} {
		r := requestIn(l.ada.Get(fmt.Sprint(visionRequests, "/r", i)))
		expect(t, "read alone", []any{r.Reason, r.Queue.Position}, []any{"TENANT_LIMIT", i})
	}
}

func TestAPausedPlatformIsTheReason(t *testing.T) {
	l := openLab(t)
	l.Admin.Put("/v1/settings", `{"paused": true}`).Want(http.StatusOK)
	expect(t, "reason", l.read(l.submit(tpuOf("job", 4))).Reason, "PAUSED")
}

func TestALongPollEndsWithItsTimeAFinalStateOrTheReplica(t *testing.T) {
	l := openLab(t)
	l.policy("all", wire.Policy{When: "true", Effect: wire.EffectRequireApproval})
	cancelled, kept := l.submit(tpuOf("cancelled", 4)), l.submit(tpuOf("kept", 4))
	expect(t, "when the time is up", requestIn(l.ada.Get(pathOf(kept)+"?wait=20ms&until=ACTIVE")).State,
		wire.StatePendingApproval)
	l.ada.Get(pathOf(kept)+"?wait=long").Refused(wire.CodeInvalid, "wait")
	l.ada.Get(pathOf(kept)+"?wait=1s&until=DONE").Refused(wire.CodeInvalid, "until")

	states := make(chan wire.State, 2)
	for _, r := range []wire.Request{cancelled, kept} {
		go func() {
			var state wire.State
			defer func() { states <- state }()
			state = requestIn(l.ada.Get(pathOf(r) + "?wait=10m&until=ACTIVE")).State
		}()
	}
	servertest.Eventually(t, "both polls wait", func() bool { return strings.Contains(l.Metrics(), "berth_http_watchers 2") })
	l.ada.Delete(pathOf(cancelled)).Want(http.StatusAccepted)
	expect(t, "at a final state", <-states, wire.StateReleased)
	l.Stop()
	expect(t, "at shutdown", <-states, wire.StatePendingApproval)
}

func TestALongPollThatIsCutShortShowsTheRequestAsItIsThen(t *testing.T) {
	l := openLab(t)
	r := l.run(tpuOf("job", 4).with("duration", "8h"))
	shown := make(chan wire.Request, 1)
	go func() {
		var last wire.Request
		defer func() { shown <- last }()
		last = requestIn(l.ada.Get(pathOf(r) + "?wait=10m&until=RELEASED"))
	}()
	servertest.Eventually(t, "the poll waits", func() bool { return strings.Contains(l.Metrics(), "berth_http_watchers 1") })
	l.ada.Post(pathOf(r)+"/extend", `{"by": "1h"}`).Want(http.StatusOK)
	l.Stop()
	expect(t, "expiresAt", *(<-shown).ExpiresAt, r.ExpiresAt.Add(time.Hour))
}
