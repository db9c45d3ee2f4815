package portal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
)

const (
	maxForm      = 1 << 20
	visitTimeout = 30 * time.Second
)

// visit is one call from a browser. A step answers it, or returns the error to show.
type visit struct {
	*portal
	form
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context // A visit is one call.
	// caller is nil before sign-in.
	caller *auth.Caller
}

func (p *portal) serve(step func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), visitTimeout)
		defer cancel()
		v := &visit{portal: p, w: w, r: r, ctx: ctx}
		err := v.read()
		if err == nil {
			err = step(v)
		}
		if err != nil && r.Context().Err() == nil {
			v.refuse(err)
		}
	})
}

func (v *visit) read() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return capacity.Errorf(capacity.TooLarge, "The form is larger than 1 MiB; send less.")
	}
	v.values = v.r.Form
	// PostgreSQL's text cannot hold these bytes.
	unfit := func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) }
	bad := err != nil || unfit(v.r.URL.Path)
	for _, values := range v.values {
		bad = bad || slices.ContainsFunc(values, unfit)
	}
	if bad {
		return capacity.Errorf(capacity.Malformed, "The address or the form is badly encoded, has a NUL or is not UTF-8; type it again.")
	}
	return nil
}

func (v *visit) wantsFragment() bool { return v.r.Header.Get(fragmentHeader) != "" }

// redirect sends the browser to another page. The script is told the address,
// since fetch would follow a redirect by itself.
func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	if v.wantsFragment() {
		v.w.WriteHeader(http.StatusNoContent)
	} else {
		v.w.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

// done ends a change: unless it failed, the next page says what was done.
func (v *visit) done(err error, to, notice string) error {
	if err != nil {
		return err
	}
	v.setCookie(noticeCookie, url.QueryEscape(notice), time.Minute)
	return v.redirect(to)
}

func (v *visit) takeNotice() string {
	notice, _ := url.QueryUnescape(v.cookie(noticeCookie))
	if notice != "" {
		v.dropCookie(noticeCookie)
	}
	return notice
}

// page is the page of a list that the address asks for.
func (v *visit) page() broker.Page { return broker.Page{Size: 50, Token: v.text("page")} }

// with returns this page's address with one parameter changed, or "" if there is no value.
func (v *visit) with(name, value string) string {
	if value == "" {
		return ""
	}
	query := v.r.URL.Query()
	query.Set(name, value)
	return v.r.URL.Path + "?" + query.Encode()
}

// everyPage reads a whole list, of the kind that admins keep by hand.
func everyPage[T any](read func(broker.Page) (items []T, next string, err error)) (all []T, err error) {
	for page := (broker.Page{Size: 500}); ; {
		var items []T
		items, page.Token, err = read(page)
		if all = append(all, items...); err != nil || page.Token == "" {
			return all, err
		}
	}
}

func (v *visit) noSuchPage() error {
	return capacity.Errorf(capacity.NotFound, "There is no page at this address.")
}

type problemPage struct {
	*capacity.Error
	Heading string
	// Alone is set when the problem is the whole page, and not part of a form.
	Alone bool
}

var problems = map[capacity.Code]struct {
	status  int
	heading string
}{
	capacity.Malformed:       {http.StatusBadRequest, "This cannot be read"},
	capacity.Unauthenticated: {http.StatusUnauthorized, "You are not signed in"},
	capacity.Forbidden:       {http.StatusForbidden, "Not allowed"},
	capacity.SelfApproval:    {http.StatusForbidden, "Someone else must decide"},
	capacity.PolicyDenied:    {http.StatusForbidden, "A policy denies this"},
	capacity.NoQuota:         {http.StatusForbidden, "This could never fit"},
	capacity.OverBudget:      {http.StatusForbidden, "Over budget"},
	capacity.NotFound:        {http.StatusNotFound, "Not found"},
	capacity.TooLarge:        {http.StatusRequestEntityTooLarge, "Too large"},
	capacity.Invalid:         {http.StatusUnprocessableEntity, "Something needs mending"},
	capacity.RateLimited:     {http.StatusTooManyRequests, "Too many calls"},
	capacity.Unavailable:     {http.StatusServiceUnavailable, "Try again in a moment"},
	"":                       {http.StatusInternalServerError, "Berth has a fault"},
}

func (v *visit) refuse(err error) {
	if capacity.CodeOf(err) == "" {
		id := v.w.Header().Get("X-Request-Id")
		v.Log.ErrorContext(v.ctx, "serving a page", "route", v.r.Pattern, "requestId", id, "error", err)
		err = cmp.Or(broker.Refusal(err), &capacity.Error{Detail: "Give its operator the id " + id + "."})
	}
	refusal := broker.Refusal(err)
	known := problems[refusal.Code]
	page := problemPage{Error: refusal, Heading: cmp.Or(known.heading, "This cannot be done now"), Alone: !v.wantsFragment()}
	if err := v.render(cmp.Or(known.status, http.StatusConflict), "problem", page.Heading, page); err != nil {
		http.Error(v.w, refusal.Detail, http.StatusInternalServerError)
	}
}
