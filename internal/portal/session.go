package portal

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

const (
	sessionCookie = "berth_session"
	noticeCookie  = "berth_notice"
	signInPath    = home + "sign-in"
)

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie is Lax and not Strict, so that a link in a message opens signed in. No GET changes a request.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // Secure wherever there is https; `server dev` has none.
		Name: name, Value: value, Path: home, MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(v.PublicURL, "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (v *visit) dropCookie(name string) { v.setCookie(name, "", -time.Second) }

var errSignedOut = capacity.Errorf(capacity.Unauthenticated, "Your session has ended. Sign in again in another tab, and send this form once more.")

// signedIn runs the step as the bearer of the session, and sends anyone else to sign in.
func signedIn(step func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		err := errSignedOut
		if token := v.cookie(sessionCookie); token != "" {
			v.caller, err = v.authenticator.Authenticate(v.ctx, token)
		}
		switch {
		case capacity.CodeOf(err) == capacity.Unauthenticated && v.r.Method == http.MethodPost:
			return errSignedOut
		case capacity.CodeOf(err) == capacity.Unauthenticated:
			return v.redirect(signInPath + "?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		case err != nil:
			return err
		case v.limiter != nil && v.limiter.OnLimit(v.w, v.r, v.caller.Subject):
			v.caller = nil // The menu would cost a query.
			return capacity.Errorf(capacity.RateLimited, "You may open %d pages a second; wait a moment.", v.RateLimit)
		}
		return step(v)
	}
}

// ownPage returns the address if it is one of the portal's, and the overview's otherwise.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, home) || !strings.HasPrefix(path.Clean(u.Path)+"/", home) || strings.Contains(u.Path, `\`) {
		return home
	}
	return u.RequestURI()
}

type signInPage struct {
	Next    string
	Company bool
	Demo    []DemoUser
}

func (v *visit) signInPage() error {
	page := signInPage{Next: ownPage(v.text("next")), Company: v.OIDC != nil}
	for _, user := range v.DemoUsers {
		page.Demo = append(page.Demo, DemoUser{Subject: user.Subject, Title: user.Title})
	}
	return v.show("sign-in", "Sign in", page)
}

// signIn trades a token for a shorter one, so that the cookie never holds a
// lasting secret and signing out revokes nothing else.
func (v *visit) signIn() error {
	token := v.text("token")
	if i := slices.IndexFunc(v.DemoUsers, func(user DemoUser) bool { return user.Subject == v.text("demo") }); i >= 0 {
		token = v.DemoUsers[i].Token
	}
	caller, err := v.authenticator.Authenticate(v.ctx, token)
	if err != nil {
		return err
	}
	if caller.Robot() {
		return capacity.Errorf(capacity.Forbidden, "This is a robot's token, which is for the API; sign in with a person's.")
	}
	if caller.TokenID == "" && caller.Subject != auth.BootstrapSubject {
		// An ID token has groups, which the session must keep.
		return v.beginAs(auth.Identity{Subject: caller.Subject, Groups: caller.Groups}, v.text("next"))
	}
	session, err := v.broker.CreateToken(v.ctx, caller, wire.TokenInput{Description: "Portal session", ExpiresIn: capacity.FormatDuration(auth.SessionLife)})
	if err != nil {
		return err
	}
	return v.begin(session.Token, session.ExpiresAt, v.text("next"))
}

func (v *visit) begin(token string, expiresAt time.Time, next string) error {
	v.setCookie(sessionCookie, token, time.Until(expiresAt))
	return v.redirect(ownPage(next))
}

func (v *visit) signOut() error {
	if err := v.broker.DeleteToken(v.ctx, v.caller, v.caller.TokenID); err != nil {
		return err
	}
	v.dropCookie(sessionCookie)
	return v.done(nil, signInPath, "You have signed out.")
}
