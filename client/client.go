package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// New returns a client that calls the server with a bearer token.
func New(server, token string, options ...ClientOption) (*Client, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's address; write one such as https://berth.example.com", server)
	}
	// Following a redirect would turn a POST or a DELETE into a GET that succeeds.
	direct := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return NewClient(server, append([]ClientOption{WithHTTPClient(direct), WithToken(token)}, options...)...)
}

// WithToken sends a Berth token or an OIDC identity token with every call.
func WithToken(token string) ClientOption {
	token = strings.TrimSpace(token)
	return WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		return nil
	})
}

// Final reports whether nothing is left at Google and no quota is held.
func (s State) Final() bool { return s == StateReleased || s == StateFailed || s == StateRejected }
