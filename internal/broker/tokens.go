package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	defaultTokenLife = 30 * 24 * time.Hour
	maxTokenLife     = 3650 * 24 * time.Hour
)

// CreateToken makes a token. Its answer is the only place where the secret shows.
// One that a token makes for its own subject ends no later than that token, so
// that a stolen token cannot renew itself.
func (b *Broker) CreateToken(ctx context.Context, c *auth.Caller, in wire.TokenInput) (wire.Token, error) {
	var m mistakes
	subject := m.subject("subject", cmp.Or(in.Subject, c.Subject))
	if err := mayMakeToken(c, cmp.Or(subject, c.Subject)); err != nil {
		return wire.Token{}, err
	}
	if auth.IsGroup(subject) {
		m.add("subject", "a group has no token; name a person or a robot")
	}
	life := cmp.Or(m.period("expiresIn", in.ExpiresIn), defaultTokenLife)
	if life > maxTokenLife {
		m.add("expiresIn", "is too long; write at most %s", capacity.FormatDuration(maxTokenLife))
	}
	m.text("description", in.Description)
	if err := m.err(); err != nil {
		return wire.Token{}, err
	}
	now := b.store.Now()
	token := store.Token{
		ID: capacity.NewID("tok"), Subject: subject, Tenant: auth.RobotTenant(subject), Description: in.Description,
		CreatedBy: c.Subject, CreatedAt: now, ExpiresAt: now.Add(life).Truncate(time.Microsecond),
	}
	if subject == c.Subject && c.TokenID != "" && !c.SignedIn && c.ExpiresAt.Before(token.ExpiresAt) {
		token.ExpiresAt = c.ExpiresAt
	}
	secret, hash := auth.NewSecret()
	err := b.editAccess(ctx, c, token.Tenant, func(a *audited) error {
		// Offboarding takes the same lock, so no token slips past it.
		if c.TokenID != "" {
			if maker, err := a.tx.Token(ctx, c.TokenID); maker == nil {
				return cmp.Or(err, capacity.Errorf(capacity.Unauthenticated, "The token has just been revoked; ask an admin for a new one."))
			}
		}
		a.tx.InsertToken(token, hash)
		a.audit(tokenObject(token), "created", fmt.Sprintf("Made the token %s for %s, until %s.", token.ID, subject, token.ExpiresAt.Format(time.RFC3339)))
		return nil
	})
	if err != nil {
		return wire.Token{}, err
	}
	made := tokenForm(token)
	made.Token = secret
	return made, nil
}

func mayMakeToken(c *auth.Caller, subject string) error {
	switch {
	case c.Robot():
		return capacity.Errorf(capacity.Forbidden, "A robot makes no tokens; ask an owner of its tenant.")
	case subject == c.Subject:
		return nil
	case subject == auth.BootstrapSubject:
		return capacity.Errorf(capacity.Forbidden, "Only the bootstrap token stands for %s; make a person an admin with PUT /v1/admins/{subject}.", subject)
	case c.Admin || c.Has(auth.RobotTenant(subject), capacity.Owner):
		return nil
	}
	return capacity.Errorf(capacity.Forbidden, "Only an admin makes a token for another person, and only an owner for a tenant's robot; ask one.")
}

// Tokens lists the tokens that the caller may revoke, of one subject unless it is empty.
func (b *Broker) Tokens(ctx context.Context, c *auth.Caller, subject string, page Page) (list wire.TokenList, err error) {
	size, after, err := page.open()
	if err != nil {
		return list, err
	}
	tokens, err := b.store.Tokens(ctx, store.TokenFilter{
		Own: c.Subject, Everyone: c.Admin, Subject: spelled(subject), After: after, Limit: size + 1,
		RobotsOf: slices.DeleteFunc(c.Tenants(), func(tenant string) bool { return !c.Has(tenant, capacity.Owner) }),
	})
	list.Items, list.NextPageToken = cutPage(each(tokens, tokenForm), size, func(t wire.Token) string { return t.ID })
	return list, err
}

// Token reads a token that the caller may revoke.
func (b *Broker) Token(ctx context.Context, c *auth.Caller, id string) (wire.Token, error) {
	token, err := b.revocable(ctx, c, id)
	if err != nil {
		return wire.Token{}, err
	}
	return tokenForm(*token), nil
}

// DeleteToken revokes a token: the caller's own, that of a robot which it owns, or for an admin any.
func (b *Broker) DeleteToken(ctx context.Context, c *auth.Caller, id string) error {
	token, err := b.revocable(ctx, c, id)
	if err != nil {
		return err
	}
	return b.editAccess(ctx, c, token.Tenant, func(a *audited) error {
		still, err := a.tx.Token(ctx, id)
		if still != nil {
			a.revoke(*still)
		}
		return err
	})
}

func (b *Broker) revocable(ctx context.Context, c *auth.Caller, id string) (*store.Token, error) {
	token, err := b.store.Token(ctx, id)
	if err == nil && (token == nil || !c.Admin && token.Subject != c.Subject && !c.Has(token.Tenant, capacity.Owner)) {
		return nil, capacity.Errorf(capacity.NotFound, "You have no token with that id; GET /v1/tokens lists yours.")
	}
	return token, err
}

func (a *audited) revoke(token store.Token) {
	a.tx.DeleteToken(token.ID)
	a.audit(tokenObject(token), "revoked", "Revoked the token "+token.ID+" of "+token.Subject+".")
}

func tokenObject(t store.Token) object { return object{"token", t.Tenant, t.Subject} }

func tokenForm(t store.Token) wire.Token {
	return wire.Token{
		ID: t.ID, Subject: t.Subject, Description: t.Description,
		CreatedBy: t.CreatedBy, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt, LastUsedAt: timeIfSet(t.LastUsedAt),
	}
}
