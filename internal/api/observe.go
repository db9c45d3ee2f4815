package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/berth/berth/internal/auth"
)

const callIDHeader = "X-Request-Id"

// A proxy's id is kept, so that both logs can be joined.
var callIDForm = regexp.MustCompile(`^[\w.:=-]{1,128}$`)

// call is what the layers learn about one call, for its one line in the log.
type call struct {
	id     string
	caller *auth.Caller
	// lasting is set for a long poll or a stream, whose time is not latency.
	lasting bool
	code    string
	// fault is the cause of a 5xx. A refusal's text may quote the body, and is not logged.
	fault error
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

// callerOf returns the caller of a route under /v1.
func callerOf(r *http.Request) *auth.Caller { return callOf(r).caller }

type metrics struct {
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
	underWay prometheus.Gauge
	lasting  prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	return metrics{
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_http_requests_total", Help: "HTTP calls answered.",
		}, []string{"method", "route", "code"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_http_request_duration_seconds", Help: "Time to answer, apart from long polls and streams.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, []string{"method", "route"}),
		underWay: factory.NewGauge(prometheus.GaugeOpts{
			Name: "berth_http_requests_in_flight", Help: "API calls under way, apart from long polls and streams.",
		}),
		lasting: factory.NewGauge(prometheus.GaugeOpts{Name: "berth_http_watchers", Help: "Open long polls and streams."}),
	}
}

// observe names, counts and logs each call, and turns a panic into a 500.
func (h *handlers) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		began, c := time.Now(), &call{id: r.Header.Get(callIDHeader)}
		if !callIDForm.MatchString(c.id) {
			c.id = rand.Text()
		}
		w := middleware.NewWrapResponseWriter(plain, r.ProtoMajor)
		w.Header().Set(callIDHeader, c.id)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		r = r.WithContext(context.WithValue(startSpan(r), callKey{}, c))
		defer func() {
			cause, answering := recover(), w.Status() != 0
			if cause != nil {
				c.fault = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				if !answering {
					h.refuse(w, r, c.fault)
				}
			}
			h.record(r, cmp.Or(w.Status(), http.StatusOK), time.Since(began))
			if cause != nil && answering {
				// Half an answer must not pass for a whole one.
				panic(http.ErrAbortHandler)
			}
		}()
		next.ServeHTTP(w, r)
	})
}

func (h *handlers) record(r *http.Request, status int, took time.Duration) {
	c, route, method := callOf(r), routeOf(r), r.Method
	if !slices.Contains(methods, method) {
		method = "other"
	}
	endSpan(r, method, route, status)
	h.metrics.calls.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	if !c.lasting {
		h.metrics.duration.WithLabelValues(method, route).Observe(took.Seconds())
	}
	level := slog.LevelDebug
	switch {
	case c.fault != nil && status == http.StatusServiceUnavailable:
		level = slog.LevelWarn
	case c.fault != nil:
		level = slog.LevelError
	case status >= http.StatusBadRequest && status != http.StatusTooManyRequests:
		level = slog.LevelInfo
	}
	if !h.log.Enabled(r.Context(), level) {
		return
	}
	// The route and not the URL, into which people paste tokens.
	line := []any{"requestId", c.id, "method", method, "route", route, "status", status, "seconds", took.Seconds()}
	if c.caller != nil {
		line = append(line, "subject", c.caller.Subject)
	}
	if tenant := chi.URLParam(r, "tenant"); c.caller != nil && c.caller.In(tenant) {
		line = append(line, "tenant", tenant)
	}
	if c.code != "" {
		line = append(line, "code", c.code)
	}
	if c.fault != nil {
		line = append(line, "error", c.fault.Error())
	}
	h.log.Log(r.Context(), level, "call", line...)
}

// routeOf returns the pattern of the call's route, even if it was refused before routing.
func routeOf(r *http.Request) string {
	routing := chi.RouteContext(r.Context())
	if pattern := routing.RoutePattern(); pattern != "" {
		return pattern
	}
	return cmp.Or(routing.Routes.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path)), "unmatched")
}
