package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/wire"
)

// heartbeat keeps proxies from closing a quiet stream. It is also how long a
// reader may take over one write before it is dropped.
const heartbeat = 15 * time.Second

func (h *handlers) ListEvents(w http.ResponseWriter, r *http.Request, tenant string, params wire.ListEventsParams) {
	h.ListRequestEvents(w, r, tenant, "", wire.ListRequestEventsParams(params))
}

func (h *handlers) ListRequestEvents(w http.ResponseWriter, r *http.Request, tenant, ref string, params wire.ListRequestEventsParams) {
	feed := broker.Feed{Tenant: tenant, Ref: ref, After: params.After, LastEventID: params.LastEventID}
	if wantsStream(r) {
		h.stream(w, r, feed)
		return
	}
	list, err := h.broker.Events(r.Context(), callerOf(r), feed, broker.Page{Size: params.PageSize, Token: params.PageToken})
	h.answer(w, r, http.StatusOK, list, err)
}

// stream sends server-sent events until anything goes wrong. The reader then
// connects again, and either resumes or is told why not.
func (h *handlers) stream(w http.ResponseWriter, r *http.Request, feed broker.Feed) {
	opening, cancel := context.WithTimeout(r.Context(), h.options.DatabaseTimeout)
	defer cancel()
	stream, err := h.broker.Follow(opening, callerOf(r), feed)
	if err != nil {
		h.refuse(w, r, err)
		return
	}
	defer stream.Close()
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no")
	out := bytes.NewBufferString(": live\n\n")
	if feed.After == broker.AfterNow {
		// A reader that loses the stream before its first event must not start from a later now.
		fmt.Fprintf(out, "id: %s\n\n", stream.Position())
	}
	for send(w, out) == nil && stream.Wait(r.Context(), heartbeat) == nil {
		if err := h.readInto(r.Context(), out, stream); err != nil {
			if broker.Refusal(err) == nil && r.Context().Err() == nil {
				callOf(r).fault = err
			}
			return
		}
	}
}

func (h *handlers) readInto(ctx context.Context, out *bytes.Buffer, stream *broker.Stream) error {
	ctx, cancel := context.WithTimeout(ctx, h.options.DatabaseTimeout)
	defer cancel()
	events, err := stream.Read(ctx)
	if len(events) == 0 {
		out.WriteString(":\n\n")
	}
	for _, event := range events {
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "id: %s\ndata: %s\n\n", event.ID, data)
	}
	return err
}

func send(w http.ResponseWriter, out *bytes.Buffer) error {
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(heartbeat)); err != nil {
		return err
	}
	// The stream's end, and the next call on the connection, are not bound by it.
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := out.WriteTo(w); err != nil {
		return err
	}
	return control.Flush()
}
