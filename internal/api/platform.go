package api

import (
	"net/http"

	"github.com/berth/berth/internal/wire"
)

func (h *handlers) GetSettings(w http.ResponseWriter, r *http.Request) {
	stored, err := h.broker.Settings(r.Context(), callerOf(r))
	answerStored(h, w, r, stored, err)
}

func (h *handlers) PutSettings(w http.ResponseWriter, r *http.Request, params wire.PutSettingsParams) {
	if in, ok := input[wire.Settings](h, w, r); ok {
		stored, err := h.broker.PutSettings(r.Context(), callerOf(r), in, params.IfMatch)
		answerStored(h, w, r, stored, err)
	}
}

func (h *handlers) ExportConfig(w http.ResponseWriter, r *http.Request) {
	stored, err := h.broker.ExportConfig(r.Context(), callerOf(r))
	answerStored(h, w, r, stored, err)
}

func (h *handlers) ApplyConfig(w http.ResponseWriter, r *http.Request, params wire.ApplyConfigParams) {
	if in, ok := input[wire.Config](h, w, r); ok {
		result, err := h.broker.ApplyConfig(r.Context(), callerOf(r), in, params)
		h.answer(w, r, http.StatusOK, result, err)
	}
}
