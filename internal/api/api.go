// Package api serves openapi.yaml over HTTP. It turns calls into those of
// package broker and errors into problem documents, and holds no rule of its own
// about who may do what.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/cors"
	"github.com/go-chi/httprate"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

// Options are the API's settings.
type Options struct {
	Log *slog.Logger
	// Registerer receives the berth_http_* metrics, unless it is nil.
	Registerer prometheus.Registerer
	// RateLimit is the calls a second of one caller on this replica; 0 is unlimited.
	RateLimit int
	// CORSOrigins are the origins of other portals. There are none by default.
	CORSOrigins []string
	// MaxCalls is how many calls may be under way, apart from long polls and
	// streams; 1024 by default. Too high a bound turns overload into timeouts.
	MaxCalls int
	// DatabaseTimeout bounds the first query of a call, which finds a hung
	// database out; 5s by default. The whole call has six times as long.
	DatabaseTimeout time.Duration
	// Portal serves the pages under /ui/, unless it is nil.
	Portal http.Handler
	// ProbesOnly serves /healthz and /readyz alone, for a replica that is only a worker.
	ProbesOnly bool
}

// API is the http.Handler of a replica.
type API struct {
	http.Handler
	drain context.CancelFunc
}

// Drain fails readiness and ends long polls and streams. Other calls are still served.
func (a *API) Drain() { a.drain() }

// handlers implements the generated ServerInterface, in a file for each area.
type handlers struct {
	broker        *broker.Broker
	authenticator *auth.Authenticator
	log           *slog.Logger
	options       Options
	metrics       metrics
	limiter       *httprate.RateLimiter
	// throttled has the subjects of the credentials that lately got a 429, by hash.
	throttled sync.Map
	// calls holds one value for each call under way.
	calls chan struct{}
	// serving ends when the replica starts to stop.
	serving context.Context // It is the life of the handlers, not of a call.
}

// New returns the API.
func New(b *broker.Broker, authenticator *auth.Authenticator, options Options) *API {
	options.DatabaseTimeout = cmp.Or(options.DatabaseTimeout, 5*time.Second)
	serving, drain := context.WithCancel(context.Background())
	h := &handlers{
		broker: b, authenticator: authenticator, log: cmp.Or(options.Log, slog.Default()), options: options,
		metrics: newMetrics(options.Registerer), calls: make(chan struct{}, cmp.Or(options.MaxCalls, 1024)), serving: serving,
	}
	if options.RateLimit > 0 {
		h.limiter = httprate.NewRateLimiter(options.RateLimit, time.Second)
	}
	return &API{Handler: h.routes(), drain: drain}
}

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}

func (h *handlers) routes() http.Handler {
	router := chi.NewRouter()
	router.Use(h.observe)
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		h.refuse(w, r, capacity.Errorf(capacity.NotFound, "There is no such route here; /openapi.yaml lists them."))
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) { h.wrongMethod(w, r, router) })
	if h.options.ProbesOnly {
		router.Get("/healthz", h.GetHealth)
		router.Get("/readyz", h.GetReadiness)
		return router
	}
	// With no origin given, the library would allow all.
	if len(h.options.CORSOrigins) > 0 {
		router.Use(cors.Handler(cors.Options{
			AllowedOrigins: h.options.CORSOrigins,
			AllowedMethods: methods,
			AllowedHeaders: []string{"Authorization", "Content-Type", "Idempotency-Key", "If-Match", "Last-Event-ID", callIDHeader},
			ExposedHeaders: []string{"ETag", "Location", "Retry-After", "Content-Disposition", callIDHeader},
			MaxAge:         int(time.Hour.Seconds()),
		}))
	}
	router.Use(h.admit)
	if h.options.Portal != nil {
		router.Handle("/ui/*", h.options.Portal)
		router.Get("/", toPortal)
		router.Get("/ui", toPortal)
	}
	return HandlerWithOptions(h, ChiServerOptions{
		BaseRouter: router, Middlewares: []MiddlewareFunc{h.checkQuery}, ErrorHandlerFunc: h.badParameter,
	})
}

func toPortal(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/ui/", http.StatusFound) }

func (h *handlers) wrongMethod(w http.ResponseWriter, r *http.Request, router chi.Routes) {
	var allowed []string
	for _, method := range methods {
		if router.Match(chi.NewRouteContext(), method, cmp.Or(r.URL.RawPath, r.URL.Path)) {
			allowed = append(allowed, method)
		}
	}
	allow := strings.Join(allowed, ", ")
	w.Header().Set("Allow", allow)
	h.refuse(w, r, capacity.Errorf(capacity.Code(wire.CodeMethodNotAllowed), "This route does not take %.20s; it takes %s.", r.Method, cmp.Or(allow, "nothing")))
}
