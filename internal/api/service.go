package api

import (
	"context"
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

func (h *handlers) GetHealth(w http.ResponseWriter, r *http.Request) {
	h.answer(w, r, http.StatusOK, wire.Health{Status: "ok"}, nil)
}

func (h *handlers) GetReadiness(w http.ResponseWriter, r *http.Request) {
	if h.serving.Err() != nil {
		h.refuse(w, r, errStopping)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.options.DatabaseTimeout/2)
	defer cancel()
	err := h.broker.Ping(ctx)
	if err != nil {
		callOf(r).fault = err
		err = capacity.Errorf(capacity.Unavailable, "Berth's database is not answering; its log says why.")
	}
	h.answer(w, r, http.StatusOK, wire.Health{Status: "ok"}, err)
}

func (*handlers) GetOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(berth.OpenAPI)
}
