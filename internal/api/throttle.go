package api

import (
	"crypto/sha256"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// floodPause is the longest that the answer to a call which follows a 429 too
// soon is held back. That slows a caller that retries in a tight loop, and
// varying it keeps the caller's connections from coming back all at once.
const floodPause = 500 * time.Millisecond

func credentialOf(r *http.Request) [sha256.Size]byte {
	return sha256.Sum256([]byte(r.Header.Get("Authorization")))
}

// countCall refuses a call past the subject's rate, and then remembers for a
// second whose the credential is.
func (h *handlers) countCall(w http.ResponseWriter, r *http.Request, subject string) error {
	if h.limiter == nil || !h.limiter.OnLimit(w, r, subject) {
		return nil
	}
	credential := credentialOf(r)
	if _, known := h.throttled.LoadOrStore(credential, subject); !known {
		time.AfterFunc(time.Second, func() { h.throttled.Delete(credential) })
	}
	return capacity.Errorf(capacity.RateLimited, "You may make %d calls a second; wait, and use ?wait= or the event stream in place of polling.", h.options.RateLimit)
}

// refuseFlood refuses a caller that is still past its rate, at no cost to the
// database or to the room for other calls. A call that it passes is still authenticated.
func (h *handlers) refuseFlood(w http.ResponseWriter, r *http.Request) error {
	remembered, _ := h.throttled.Load(credentialOf(r))
	subject, known := remembered.(string)
	if !known {
		return nil
	}
	if _, rate, _ := h.limiter.Status(subject); int(math.Round(rate)) < h.options.RateLimit {
		return nil
	}
	err := h.countCall(w, r, subject)
	if err != nil {
		time.Sleep(rand.N(floodPause))
	}
	return err
}
