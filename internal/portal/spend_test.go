package portal_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/servertest"
)

func TestSpendIsGroupedAndIdleCapacityAllocated(t *testing.T) {
	env, ada := startVision(t, nil)
	env.Admin.Put("/v1/pools/bought", `{"resource": "gpu/nvidia-l4", "capacity": 8, "hourlyUsdPerUnit": 1,
		"shares": {"vision": {"guaranteed": 4}}}`).Want(http.StatusCreated)
	ada.Put("/v1/tenants/vision/requests/train", node).Want(http.StatusCreated)
	ada.Get("/v1/tenants/vision/requests/train?wait=60s").Want(http.StatusOK)
	v := signedIn(t, env, ada.Token)
	for query, text := range map[string]string{
		"by=department": "<strong>No department</strong>", "by=pool": "<strong>v5e</strong>", "by=day": "<strong>20",
		"idle=guarantee": "Pool bought · vision",
	} {
		v.get("/ui/spend?"+query).want(http.StatusOK, text)
	}
	v.get("/ui/spend.csv?by=pool&idle=unusedGuarantee").want(http.StatusOK, ",bought,Unused,")
	v.get("/ui/spend?idle=evenly").want(http.StatusUnprocessableEntity, "unusedGuarantee")
	signedIn(t, env, servertest.AdminToken).get("/ui/spend").want(http.StatusOK, "Pool bought<")
}

func TestOnlyThisMonthIsComparedWithTheBudgetAndBeingOverIsSaid(t *testing.T) {
	servertest.NeedsOneMonth(t, time.Second)
	env, ada := startVision(t, nil)
	ada.Put("/v1/tenants/vision/requests/train", node).Want(http.StatusCreated)
	ada.Get("/v1/tenants/vision/requests/train?wait=60s").Want(http.StatusOK)
	env.Admin.Put("/v1/tenants/vision", `{"projects": [{"id": "`+servertest.Project+`"}], "monthlyBudgetUsd": 0}`).
		Want(http.StatusOK)
	v := signedIn(t, env, ada.Token)
	v.get("/ui/spend").want(http.StatusOK, "ver budget</span>", "Over by", `formaction="/ui/spend.csv"`)
	v.get("/ui/tenants/vision").want(http.StatusOK, "Over budget")
	past := v.get("/ui/spend?month=2020-01").want(http.StatusOK, "Nothing was used in January 2020", `"2020-01" selected`)
	if strings.Contains(past.body, "Over by") {
		t.Error("a past month is compared with this month's budget")
	}
	if file := v.get("/ui/spend.csv?month=2020-01").header.Get("Content-Disposition"); !strings.Contains(file, "2020-01") {
		t.Errorf("the download is %s", file)
	}
	v.get("/ui/spend?by=tenant").want(http.StatusOK, "<strong>vision</strong>")
}
