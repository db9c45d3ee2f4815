package operate

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace/noop"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	callersSpan = "00f067aa0ba902b7"
	traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-" + callersSpan + "-01"
)

func TestOneTraceRunsFromTheCallerThroughTheWorkerToGoogle(t *testing.T) {
	var mu sync.Mutex
	var spans []*tracepb.Span
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collectorpb.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil || strings.Contains(string(body), servertest.AdminToken) {
			t.Errorf("an export is unreadable (%v), or holds the token", err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL)
	t.Cleanup(func() {
		otel.SetTracerProvider(noop.NewTracerProvider())
		otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	})
	env := start(t, 1, servertest.Options{})
	submit(env, "traced", "traceparent", traceparent)
	await(t, env, "traced", wire.StateActive)
	env.Admin.Get(requests + "/" + servertest.AdminToken).Want(http.StatusNotFound)
	env.Stop()

	mu.Lock()
	defer mu.Unlock()
	parents := []string{callersSpan}
	for _, name := range []string{"POST /v1/tenants/{tenant}/requests", "step", "HTTP POST"} {
		var children []string
		for _, span := range spans {
			if span.GetName() == name && slices.Contains(parents, hex.EncodeToString(span.GetParentSpanId())) {
				children = append(children, hex.EncodeToString(span.GetSpanId()))
			}
		}
		if parents = children; len(parents) == 0 {
			t.Fatalf("the trace ends before %q: %v", name, spans)
		}
	}
}

func TestNoTraceIsKeptWhileTracingIsOff(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	env := start(t, 1, servertest.Options{})
	submit(env, "untraced", "traceparent", traceparent)
	database, err := store.Open(t.Context(), env.Config.DatabaseURL, store.Options{})
	must(t, err)
	defer database.Close()
	stored, err := database.Request(t.Context(), await(t, env, "untraced", wire.StateActive).ID)
	must(t, err)
	if stored.Trace != "" {
		t.Errorf("the request has the trace %q", stored.Trace)
	}
}
