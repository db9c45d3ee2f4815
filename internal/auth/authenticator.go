package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// tokenPrefix tells Berth's tokens from others', for Berth and for secret scanners.
const tokenPrefix = "berth_"

// NewSecret returns the secret of a new token, and the hash to store in its place.
func NewSecret() (secret string, hash []byte) {
	secret = tokenPrefix + strings.ToLower(rand.Text()+rand.Text())
	return secret, hashOf(secret)
}

// hashOf needs no salt or stretching, because a secret is random and long.
func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Identity is a person for whom an identity provider vouches.
type Identity struct {
	// Subject is spelled as ParseSubject returns it.
	Subject   string
	Groups    []string
	ExpiresAt time.Time
}

// Options are the credentials that an Authenticator takes beside stored tokens.
type Options struct {
	// AdminToken is the bootstrap token. There is none when it is empty.
	AdminToken string
	// Verify, if set, checks the bearer tokens that are not Berth's own. It
	// refuses one with UNAUTHENTICATED.
	Verify func(ctx context.Context, token string) (Identity, error)
}

// Authenticator finds the caller behind a credential, in one query, or two for a session.
type Authenticator struct {
	store     *store.Store
	adminHash []byte
	verify    func(context.Context, string) (Identity, error)
}

// New returns an Authenticator.
func New(s *store.Store, options Options) *Authenticator {
	a := &Authenticator{store: s, verify: options.Verify}
	if options.AdminToken != "" {
		a.adminHash = hashOf(options.AdminToken)
	}
	return a
}

var (
	errUnknown = capacity.Errorf(capacity.Unauthenticated, "The token is unknown or has been revoked; ask an admin for a new one.")
	errExpired = capacity.Errorf(capacity.Unauthenticated, "The token has expired; get a new one.")
)

// Authenticate returns the bearer of a token, or UNAUTHENTICATED.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (*Caller, error) {
	hash := hashOf(token)
	switch {
	case subtle.ConstantTimeCompare(hash, a.adminHash) == 1:
		return withGrants(ctx, a.store, Caller{Subject: BootstrapSubject})
	case strings.HasPrefix(token, tokenPrefix):
		return a.bearer(ctx, hash)
	case a.verify == nil:
		return nil, errUnknown
	}
	identity, err := a.verify(ctx, token)
	if err != nil {
		return nil, err
	}
	return a.Identified(ctx, identity)
}

// Identified returns the caller for an identity that has been verified.
func (a *Authenticator) Identified(ctx context.Context, identity Identity) (*Caller, error) {
	return Refresh(ctx, a.store, &Caller{Subject: identity.Subject, Groups: identity.Groups, SignedIn: true, ExpiresAt: identity.ExpiresAt})
}

func (a *Authenticator) bearer(ctx context.Context, hash []byte) (*Caller, error) {
	token, grants, err := a.store.Bearer(ctx, hash)
	switch {
	case err != nil:
		return nil, err
	case token == nil:
		return nil, errUnknown
	case !a.store.Now().Before(token.ExpiresAt):
		return nil, errExpired
	}
	// The time of last use is advice, and no reason to fail a call.
	_ = a.store.TouchToken(ctx, token)
	caller := Caller{Subject: token.Subject, TokenID: token.ID, TokenMaker: token.CreatedBy, ExpiresAt: token.ExpiresAt}
	if token.Session {
		caller.SignedIn, caller.Groups = true, token.Groups
		return withGrants(ctx, a.store, caller)
	}
	return caller.with(grants), nil
}

// Refresh returns the caller with the roles that it has now, or UNAUTHENTICATED
// if its credential has ended. It is for calls that last.
func Refresh(ctx context.Context, s *store.Store, c *Caller) (*Caller, error) {
	if !c.ExpiresAt.IsZero() && !s.Now().Before(c.ExpiresAt) {
		return nil, errExpired
	}
	if c.TokenID != "" {
		token, err := s.Token(ctx, c.TokenID)
		if err != nil {
			return nil, err
		}
		if token == nil {
			return nil, errUnknown
		}
	}
	return withGrants(ctx, s, *c)
}

func withGrants(ctx context.Context, s *store.Store, c Caller) (*Caller, error) {
	grants, err := s.Grants(ctx, c.Names())
	if err != nil {
		return nil, err
	}
	// Having no roles would not do: a policy may name a leaver or their group as an approver.
	if grants.Barred && c.SignedIn {
		return nil, capacity.Errorf(capacity.Unauthenticated, "%s has been offboarded; a platform admin can undo that by giving them a role.", c.Subject)
	}
	return c.with(grants), nil
}

func (c Caller) with(grants store.Grants) *Caller {
	c.Admin, c.Roles, c.RulesVersion = grants.Admin || c.Subject == BootstrapSubject, grants.Roles, grants.RulesVersion
	return &c
}
