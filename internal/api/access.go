package api

import (
	"net/http"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/wire"
)

func (h *handlers) GetMe(w http.ResponseWriter, r *http.Request) {
	h.answer(w, r, http.StatusOK, h.broker.Me(callerOf(r)), nil)
}

func (h *handlers) CreateToken(w http.ResponseWriter, r *http.Request) {
	if in, ok := input[wire.TokenInput](h, w, r); ok {
		token, err := h.broker.CreateToken(r.Context(), callerOf(r), in)
		h.answer(w, r, http.StatusCreated, token, err)
	}
}

func (h *handlers) ListTokens(w http.ResponseWriter, r *http.Request, params wire.ListTokensParams) {
	list, err := h.broker.Tokens(r.Context(), callerOf(r), params.Subject, broker.Page{Size: params.PageSize, Token: params.PageToken})
	h.answer(w, r, http.StatusOK, list, err)
}

func (h *handlers) GetToken(w http.ResponseWriter, r *http.Request, id string) {
	token, err := h.broker.Token(r.Context(), callerOf(r), id)
	h.answer(w, r, http.StatusOK, token, err)
}

func (h *handlers) DeleteToken(w http.ResponseWriter, r *http.Request, id string) {
	h.answer(w, r, http.StatusNoContent, nil, h.broker.DeleteToken(r.Context(), callerOf(r), id))
}
