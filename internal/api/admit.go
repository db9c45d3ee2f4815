package api

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/capacity"
)

var (
	errOverloaded = &capacity.Error{Code: capacity.Unavailable, Detail: "This replica has too many calls under way; try again.", RetryAfter: time.Second}
	errStopping   = &capacity.Error{Code: capacity.Unavailable, Detail: "This replica is stopping; try again.", RetryAfter: time.Second}
)

// admit lets a call under /v1 through if there is room for it and its caller is
// known and within their rate, and bounds its time.
func (h *handlers) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/v1/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		if err := h.refuseFlood(w, r); err != nil {
			h.refuse(w, r, err)
			return
		}
		select {
		case h.calls <- struct{}{}:
			h.metrics.underWay.Inc()
		default:
			h.refuse(w, r, errOverloaded)
			return
		}
		leave := sync.OnceFunc(func() { h.metrics.underWay.Dec(); <-h.calls })
		defer leave()
		if err := h.identify(w, r); err != nil {
			h.refuse(w, r, err)
			return
		}
		wait, lasting := lastsFor(r)
		ctx, cancel := context.WithTimeout(r.Context(), wait+6*h.options.DatabaseTimeout)
		defer cancel()
		if lasting {
			leave()
			callOf(r).lasting = true
			h.metrics.lasting.Inc()
			defer h.metrics.lasting.Dec()
			defer context.AfterFunc(h.serving, cancel)()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (h *handlers) identify(w http.ResponseWriter, r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return capacity.Errorf(capacity.Unauthenticated, "The call has no token; send the header Authorization: Bearer TOKEN.")
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.options.DatabaseTimeout)
	defer cancel()
	caller, err := h.authenticator.Authenticate(ctx, token)
	if err != nil {
		return err
	}
	callOf(r).caller = caller
	if err := h.countCall(w, r, caller.Subject); err != nil {
		return err
	}
	return checkText(r)
}

// lastsFor reports whether the call is a long poll or a stream, and for how long it may wait.
func lastsFor(r *http.Request) (time.Duration, bool) {
	if r.Method != http.MethodGet {
		return 0, false
	}
	if oneRequest, _ := path.Match("/v1/tenants/*/requests/*", r.URL.Path); oneRequest && r.URL.RawQuery != "" {
		wait, _ := capacity.ParseDuration(r.URL.Query().Get("wait"))
		return wait, wait > 0
	}
	if wantsStream(r) && strings.HasSuffix(routeOf(r), "/events") {
		return capacity.Forever, true
	}
	return 0, false
}

const eventStream = "text/event-stream"

func wantsStream(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), eventStream) }
