package api

import (
	"net/http"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/wire"
)

func (h *handlers) ListPools(w http.ResponseWriter, r *http.Request, params wire.ListPoolsParams) {
	list, err := h.broker.Pools(r.Context(), callerOf(r), broker.Page{Size: params.PageSize, Token: params.PageToken})
	h.answer(w, r, http.StatusOK, list, err)
}

func (h *handlers) GetPool(w http.ResponseWriter, r *http.Request, name string) {
	stored, err := h.broker.Pool(r.Context(), callerOf(r), name)
	answerStored(h, w, r, stored, err)
}

func (h *handlers) PutPool(w http.ResponseWriter, r *http.Request, name string, params wire.PutPoolParams) {
	if in, ok := input[wire.PoolInput](h, w, r); ok {
		stored, err := h.broker.PutPool(r.Context(), callerOf(r), name, in, params.IfMatch)
		answerStored(h, w, r, stored, err)
	}
}

func (h *handlers) DeletePool(w http.ResponseWriter, r *http.Request, name string, params wire.DeletePoolParams) {
	h.answer(w, r, http.StatusNoContent, nil, h.broker.DeletePool(r.Context(), callerOf(r), name, params.IfMatch))
}

func (h *handlers) GetPoolCalendar(w http.ResponseWriter, r *http.Request, name string, params wire.GetPoolCalendarParams) {
	calendar, err := h.broker.PoolCalendar(r.Context(), callerOf(r), name, params)
	h.answer(w, r, http.StatusOK, calendar, err)
}

func (h *handlers) GetPoolHistory(w http.ResponseWriter, r *http.Request, name string, params wire.GetPoolHistoryParams) {
	history, err := h.broker.PoolHistory(r.Context(), callerOf(r), name, params)
	h.answer(w, r, http.StatusOK, history, err)
}
