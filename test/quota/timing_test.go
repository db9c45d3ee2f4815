package quota

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func booking(name string, vcpus int, start time.Time) string {
	return asking(name, vcpus, `"startAt": "`+stamp(start)+`", "duration": "2h"`)
}

func TestAConflictingBookingNamesTheEarliestWindowWhichThenWorks(t *testing.T) {
	y := newYard(t, "a", "b")
	y.Pool("p", "vcpu/n1", 8)
	noon := time.Now().Add(24 * time.Hour).Truncate(time.Hour)
	y.submit("a", booking("first", 6, noon))
	y.submit("a", booking("second", 6, noon.Add(3*time.Hour)))

	problem := y.Admin.Post(requestsOf("b"), booking("ours", 4, noon.Add(time.Hour))).Refused(wire.CodeBookingConflict)
	offered, err := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\S+Z`).FindString(problem.Detail))
	// The hour between the two is too short.
	if err != nil || !offered.Equal(noon.Add(5*time.Hour)) {
		t.Fatalf("the refusal is %q, want it to name %s", problem.Detail, stamp(noon.Add(5*time.Hour)))
	}
	y.waits(y.submit("b", booking("ours", 4, offered)), "BOOKED")
}

func TestABookingStartsOnTimeAheadOfThoseWhoCameLater(t *testing.T) {
	y := newYard(t, "a", "b")
	y.Pool("p", "vcpu/n1", 8)
	filler := y.run("b", asking("filler", 8, reclaimable))
	start := time.Now().Add(5 * time.Second).Truncate(time.Microsecond)
	booked := y.submit("a", booking("booked", 8, start))
	eager := y.submit("b", asking("eager", 4, `"priority": 9`))

	y.onTime("the booking's admission", y.await(booked, wire.StateActive).Attempts[0].StartedAt, start)
	if filler = y.read(filler); filler.Reason != "RECLAIMED" || filler.StateSince.Before(start) {
		t.Errorf("the filler is %s (%s) since %s, want it taken at %s", filler.State, filler.Reason, filler.StateSince, start)
	}
	y.waits(eager, "POOL_FULL")
}

func TestAVictimHasItsMinRunAndThenItsNotice(t *testing.T) {
	const minRun, notice = 3 * time.Second, 2 * time.Second
	y := newYard(t, "a", "b")
	y.pool(fmt.Sprintf(`"capacity": 8, "minRun": %q, "notice": %q, "shares": {"a": {"guaranteed": 8}, "b": {"limit": 8}}`, minRun, notice))
	borrower := y.run("b", asking("borrower", 8, reclaimable))
	owner := y.run("a", asking("owner", 4))

	events := servertest.As[wire.EventList](y.Admin.Get(pathOf(borrower) + "/events")).Items
	told := slices.IndexFunc(events, func(e wire.Event) bool { return e.Type == "request.reclaim_notice" })
	taken := slices.IndexFunc(events, func(e wire.Event) bool { return e.Reason == "RECLAIMED" })
	if told < 0 || taken < told {
		t.Fatalf("want a notice and then a reclaim, in %+v", events)
	}
	due := borrower.Attempts[0].ReadyAt.Add(minRun)
	if owner.CreatedAt.After(due) {
		due = owner.CreatedAt
	}
	y.onTime("the notice", events[told].Time, due)
	y.onTime("the reclaim", events[taken].Time, events[told].Time.Add(notice))
	y.onTime("the owner's admission", owner.Attempts[0].StartedAt, events[taken].Time)
}

func TestADryRunCountsItsVictimsAndTakesNone(t *testing.T) {
	y := newYard(t, "a", "b")
	y.pool(`"capacity": 8, "shares": {"a": {"guaranteed": 8}, "b": {"limit": 8}}`)
	borrower := y.run("b", asking("borrower", 6, reclaimable))
	answer := y.User("ada@example.com", "a", wire.RoleMember).Post(requestsOf("a")+"?dryRun=true", asking("owner", 4)).Want(http.StatusOK)
	reclaims := servertest.As[wire.Request](answer).DryRun.Reclaims
	if reclaims == nil || reclaims.OtherRequests != 1 || reclaims.OtherAmount != 6 || strings.Contains(string(answer.Body), "borrower") {
		t.Errorf("the dry run says %s", answer.Body)
	}
	y.settle()
	y.await(borrower, wire.StateActive)
}

func TestRequestsStartWhenTheyWereEstimatedTo(t *testing.T) {
	y := newYard(t, "a")
	y.Pool("p", "vcpu/n1", 8)
	head := y.run("a", asking("head", 8, `"duration": "1h"`))
	// The halves run together, so the last waits for the longer of them.
	queue := []struct {
		request wire.Request
		after   time.Duration
	}{
		{y.submit("a", asking("short-half", 4, `"duration": "1s"`)), 2 * time.Second},
		{y.submit("a", asking("long-half", 4, `"duration": "3s"`)), 2 * time.Second},
		{y.submit("a", asking("last", 8, `"duration": "1s"`)), 5 * time.Second},
		{y.submit("a", asking("urgent", 8, `"duration": "2s", "priority": 1`)), 0},
	}
	for _, q := range queue {
		estimate := y.read(q.request).Queue.EstimatedStart
		if estimate == nil {
			t.Fatalf("%s has no estimate", q.request.Name)
		}
		// Each of up to three turns may add what Google took to deliver the head.
		delivery := head.Attempts[0].ReadyAt.Sub(head.Attempts[0].StartedAt)
		if extra := estimate.Sub(*head.ExpiresAt) - q.after; extra < -time.Second || extra > 3*delivery+time.Second {
			t.Errorf("%s is estimated %s after the head ends, want %s", q.request.Name, estimate.Sub(*head.ExpiresAt), q.after)
		}
	}

	// Ending the head now moves every start forward alike.
	ended := time.Now().Truncate(time.Microsecond)
	y.release(head)
	for _, q := range queue {
		y.onTime(q.request.Name, y.await(q.request, wire.StateReleased).Attempts[0].StartedAt, ended.Add(q.after))
	}
}
