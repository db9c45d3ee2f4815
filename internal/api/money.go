package api

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

func (h *handlers) GetUsage(w http.ResponseWriter, r *http.Request, tenant string, params wire.GetUsageParams) {
	switch {
	case params.Format == "csv", params.Format == "" && strings.HasPrefix(r.Header.Get("Accept"), "text/csv"):
		h.usageAsCSV(w, r, tenant, params)
	case params.Format == "json", params.Format == "":
		usage, err := h.broker.Usage(r.Context(), callerOf(r), tenant, params)
		h.answer(w, r, http.StatusOK, usage, err)
	default:
		h.refuse(w, r, capacity.Invalidf("format", "%.100q is not a format; write json or csv", params.Format))
	}
}

func (h *handlers) usageAsCSV(w http.ResponseWriter, r *http.Request, tenant string, params wire.GetUsageParams) {
	report, err := h.broker.UsageReport(r.Context(), callerOf(r), tenant, params)
	if err != nil {
		h.refuse(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="berth-usage-%s.csv"`, report.From.Format(time.DateOnly)))
	// It fails only when the caller has left.
	_ = report.WriteCSV(w)
}

func (h *handlers) GetPrices(w http.ResponseWriter, r *http.Request) {
	stored, err := h.broker.Prices(r.Context(), callerOf(r))
	answerStored(h, w, r, stored, err)
}

func (h *handlers) PutPrices(w http.ResponseWriter, r *http.Request, params wire.PutPricesParams) {
	if in, ok := input[wire.Prices](h, w, r); ok {
		stored, err := h.broker.PutPrices(r.Context(), callerOf(r), in, params.IfMatch)
		answerStored(h, w, r, stored, err)
	}
}
