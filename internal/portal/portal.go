// Package portal serves Berth's pages for people, on the same broker calls as
// the API. It holds no rule about who may do what: it offers what a request's
// allowedActions and the caller's roles suggest, and the broker decides.
//
// Every page is a whole document and every change a plain form. The script
// sends the same forms and reads the same pages with fragmentHeader, and gets
// them without the frame.
package portal

import (
	"embed"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/httprate"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
)

const (
	home           = "/ui/"
	fragmentHeader = "Berth-Fragment"
	contentPolicy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets pages
var files embed.FS

// DemoUser is someone whom a visitor may become with one click. Only `server dev` has any.
type DemoUser struct {
	// Title says what the user is in the demo, such as "Approver in vision".
	Subject, Title, Token string
}

// Options are the portal's settings.
type Options struct {
	Log *slog.Logger
	// PublicURL is where browsers reach Berth. If it is https, cookies are never sent in the clear.
	PublicURL string
	// RateLimit is the calls a second of one caller on this replica; 0 is unlimited.
	RateLimit int
	// OIDC offers company sign-in, unless it is nil.
	OIDC *auth.OIDC
	// DemoUsers need no secret to sign in. There are none by default.
	DemoUsers []DemoUser
}

type portal struct {
	Options
	broker        *broker.Broker
	authenticator *auth.Authenticator
	limiter       *httprate.RateLimiter
}

// New returns the handler of everything under /ui/.
func New(b *broker.Broker, authenticator *auth.Authenticator, options Options) http.Handler {
	p := &portal{Options: options, broker: b, authenticator: authenticator}
	if options.RateLimit > 0 {
		p.limiter = httprate.NewRateLimiter(options.RateLimit, time.Second)
	}
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(p.serve(func(*visit) error {
		return capacity.Errorf(capacity.Forbidden, "This form was sent from another site, so nothing was done. Open Berth and send it from there.")
	}))
	routes := protection.Handler(p.routes())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

func (p *portal) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ui/assets/{version}/{name}", serveAsset)
	for pattern, step := range map[string]func(*visit) error{
		"GET /ui/sign-in":         (*visit).signInPage,
		"POST /ui/sign-in":        (*visit).signIn,
		"GET /ui/sign-in/company": (*visit).leaveForProvider,
		"GET /ui/callback":        (*visit).returnFromProvider,
	} {
		mux.Handle(pattern, p.serve(step))
	}
	for pattern, step := range map[string]func(*visit) error{
		"/ui/":              (*visit).noSuchPage,
		"GET /ui/{$}":       (*visit).overview,
		"POST /ui/sign-out": (*visit).signOut,

		"GET /ui/requests":                                  (*visit).requests,
		"GET /ui/requests/new":                              (*visit).newRequest,
		"POST /ui/requests":                                 (*visit).submit,
		"GET /ui/approvals":                                 (*visit).approvals,
		"GET /ui/tenants/{tenant}/requests/{ref}":           (*visit).request,
		"GET /ui/tenants/{tenant}/requests/{ref}/edit":      (*visit).editRequest,
		"POST /ui/tenants/{tenant}/requests/{ref}":          (*visit).saveRequest,
		"POST /ui/tenants/{tenant}/requests/{ref}/{action}": (*visit).act,

		"GET /ui/tenants":                   (*visit).tenants,
		"GET /ui/tenants/{tenant}":          (*visit).tenant,
		"POST /ui/tenants":                  (*visit).saveTenant,
		"POST /ui/tenants/{tenant}/members": (*visit).saveMember,
		"GET /ui/pools":                     (*visit).pools,
		"GET /ui/pools/edit":                (*visit).editPool,
		"POST /ui/pools":                    (*visit).savePool,
		"GET /ui/policies":                  (*visit).policies,
		"GET /ui/policies/edit":             (*visit).editPolicy,
		"POST /ui/policies":                 (*visit).savePolicy,
		"GET /ui/tokens":                    (*visit).tokens,
		"POST /ui/tokens":                   (*visit).makeToken,
		"POST /ui/tokens/{id}/revoke":       (*visit).revokeToken,

		"GET /ui/calendar":       (*visit).calendar,
		"GET /ui/spend.csv":      (*visit).spendAsCSV,
		"GET /ui/spend":          (*visit).spend,
		"GET /ui/inventory":      (*visit).inventory,
		"GET /ui/inventory/{id}": (*visit).findRequest,
		"POST /ui/inventory":     (*visit).adopt,
		"GET /ui/audit":          (*visit).audit,
	} {
		mux.Handle(pattern, p.serve(signedIn(step)))
	}
	return mux
}
