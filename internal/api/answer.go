package api

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

// statusCallerLeft is nginx's status for a call that nobody waits for any more.
const statusCallerLeft = 499

var statuses = map[wire.Code]int{
	wire.CodeMalformed:          http.StatusBadRequest,
	wire.CodeUnauthenticated:    http.StatusUnauthorized,
	wire.CodeForbidden:          http.StatusForbidden,
	wire.CodePolicyDenied:       http.StatusForbidden,
	wire.CodeNoQuota:            http.StatusForbidden,
	wire.CodeOverBudget:         http.StatusForbidden,
	wire.CodeSelfApproval:       http.StatusForbidden,
	wire.CodeNotFound:           http.StatusNotFound,
	wire.CodeMethodNotAllowed:   http.StatusMethodNotAllowed,
	wire.CodeNameInUse:          http.StatusConflict,
	wire.CodeWrongState:         http.StatusConflict,
	wire.CodeStaleRevision:      http.StatusConflict,
	wire.CodeProtected:          http.StatusConflict,
	wire.CodeInUse:              http.StatusConflict,
	wire.CodeBookingConflict:    http.StatusConflict,
	wire.CodePreconditionFailed: http.StatusPreconditionFailed,
	wire.CodeTooLarge:           http.StatusRequestEntityTooLarge,
	wire.CodeInvalid:            http.StatusUnprocessableEntity,
	wire.CodeRateLimited:        http.StatusTooManyRequests,
	wire.CodeUnavailable:        http.StatusServiceUnavailable,
}

// answer writes the value as JSON, or the problem for err. A 204 has no value.
func (h *handlers) answer(w http.ResponseWriter, r *http.Request, status int, value any, err error) {
	if err == nil && status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	if err == nil {
		err = writeJSON(w, status, "application/json", value)
	}
	if err != nil {
		h.refuse(w, r, err)
	}
}

// refuse writes the problem for err.
func (h *handlers) refuse(w http.ResponseWriter, r *http.Request, err error) {
	c := callOf(r)
	if capacity.CodeOf(err) == "" && errors.Is(r.Context().Err(), context.Canceled) {
		if h.serving.Err() == nil {
			w.WriteHeader(statusCallerLeft)
			return
		}
		err = errStopping
	}
	if capacity.CodeOf(err) == "" {
		c.fault = err
	}
	refusal := cmp.Or(broker.Refusal(err), &capacity.Error{
		Code: capacity.Code(wire.CodeInternal), Detail: "Berth has a fault; give its operator the id " + c.id + ".",
	})
	c.code = string(refusal.Code)
	status := cmp.Or(statuses[wire.Code(refusal.Code)], http.StatusInternalServerError)
	problem := wire.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: wire.Code(refusal.Code),
		Detail: refusal.Detail, Instance: c.id, Errors: make([]wire.FieldError, len(refusal.Fields)),
	}
	for i, field := range refusal.Fields {
		problem.Errors[i] = wire.FieldError(field)
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(refusal.RetryAfter.Seconds())))))
	}
	// A problem is only strings and numbers, which always encode.
	_ = writeJSON(w, status, "application/problem+json", problem)
}

// writeJSON fails only before it has written anything.
func writeJSON(w http.ResponseWriter, status int, contentType string, value any) error {
	// HTML is not escaped: people read conditions such as a > b with curl, and
	// nosniff keeps browsers from running it.
	body, err := fastjson.Append(make([]byte, 0, 4<<10), value, fastjson.SortMapKeys)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // It is sent as JSON, with nosniff.
	return nil
}

// answerStored answers a GET or a PUT of something that has a version.
func answerStored[T any](h *handlers, w http.ResponseWriter, r *http.Request, stored broker.Stored[T], err error) {
	if err == nil {
		w.Header().Set("ETag", stored.ETag)
	}
	h.answer(w, r, putStatus(stored.Created), stored.Value, err)
}

func putStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}
