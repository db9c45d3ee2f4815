package broker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Outcome is the answer to a call that may make a request.
type Outcome struct {
	Request wire.Request `json:"request"`
	// Created is false for a repeat, a change and a dry run.
	Created bool `json:"created"`
}

// requestCall is one call that changes a request, within one try of its
// transaction. It reads from Google only before it takes a lock, when the
// transaction has no connection yet.
type requestCall struct {
	*Broker
	tx     *store.Tx
	caller *auth.Caller
	tenant string
	manner
	created bool
	// budgetWarning is recorded if what was vetted goes through.
	budgetWarning *capacity.Event
}

func (k *requestCall) by() capacity.Cause { return k.tx.By(k.caller.Subject) }

// manner is how a call is to be made.
type manner struct {
	dryRun bool
	// filledIn is set for a body that started as a copy of the request.
	filledIn bool
	// key is the Idempotency-Key, and digest stands for what it was sent with.
	key    string
	digest []byte
}

const maxIdempotencyKey = 255

func keyed(key, operation string, body *tree.Node) (manner, error) {
	if key == "" {
		return manner{}, nil
	}
	if len(key) > maxIdempotencyKey || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return manner{}, capacity.Invalidf("Idempotency-Key", "must be at most %d printable ASCII characters, such as a UUID", maxIdempotencyKey)
	}
	body.Sort()
	digest := sha256.Sum256(slices.Concat([]byte(operation+"\n"), body.JSON()))
	return manner{key: key, digest: digest[:]}, nil
}

// explanationsPerSecond bounds the answers to changes that read the queues, so
// that a flood of submissions costs one round trip each.
// An explanation counts once more for every so many requests that it goes through.
const (
	explanationsPerSecond = 20
	explanationBurst      = 100
	playedPerExplanation  = 16
)

// transact runs decide in one transaction, and shows the request that it returns.
func (b *Broker) transact(ctx context.Context, c *auth.Caller, tenant string, how manner, decide func(*requestCall) (*capacity.Request, error)) (Outcome, error) {
	if how.dryRun {
		how.key = ""
	}
	v := &viewer{caller: c, dryRun: how.dryRun}
	if !how.dryRun {
		defer func() { b.explanations.ReserveN(time.Now(), min(v.played/playedPerExplanation, explanationBurst)) }()
	}
	// An answer that is kept, or that stands for what is never stored, is made
	// inside the transaction.
	inside := how.dryRun || how.key != ""
	if v.explains = how.dryRun || inside && b.explanations.Allow(); v.explains {
		v.sightings = b.recentSightings(ctx)
	}
	var outcome Outcome
	var r *capacity.Request
	err := b.store.Do(ctx, c.RulesVersion, func(tx *store.Tx) (err error) {
		v.rules = tx.Rules
		key := store.IdempotencyKey{Subject: c.Subject, Tenant: tenant, Key: how.key}
		if how.key != "" && tx.Rules.Tenants[tenant] != nil && (c.Admin || c.In(tenant)) {
			if replayed, err := replay(ctx, tx, key, how.digest, &outcome); replayed || err != nil {
				return err
			}
		}
		k := &requestCall{Broker: b, tx: tx, caller: c, tenant: tenant, manner: how}
		if r, err = decide(k); err != nil {
			return err
		}
		if k.budgetWarning != nil {
			tx.Audit(*k.budgetWarning)
		}
		outcome.Created, v.now = k.created && !how.dryRun, tx.Now
		if !inside {
			return nil
		}
		if outcome.Request, err = v.showOne(ctx, tx, r); err != nil {
			return err
		}
		if how.dryRun {
			return errRolledBack
		}
		answer, err := json.Marshal(outcome)
		tx.Remember(key, how.digest, answer)
		return err
	})
	switch {
	case err != nil && !errors.Is(err, errRolledBack):
		return Outcome{}, err
	case !inside:
		outcome.Request = b.showCommitted(ctx, v, r)
	}
	return outcome, nil
}

func replay(ctx context.Context, tx *store.Tx, key store.IdempotencyKey, digest []byte, into *Outcome) (bool, error) {
	first, answer, err := tx.Recall(ctx, key)
	switch {
	case err != nil || answer == nil:
		return false, err
	case !slices.Equal(first, digest):
		return false, capacity.Invalidf("Idempotency-Key", "was used for another call in the last 24 hours; send a new key with each new call")
	}
	*into = Outcome{}
	return true, json.Unmarshal(answer, into)
}

// showCommitted cannot fail, since the caller must learn that the call took
// effect. During a flood it leaves the explanation to the next read.
func (b *Broker) showCommitted(ctx context.Context, v *viewer, r *capacity.Request) wire.Request {
	if v.waits(r) && b.explanations.Allow() {
		v.explains, v.sightings = true, b.recentSightings(ctx)
		shown, err := v.showOne(ctx, b.store, r)
		if err == nil {
			return shown
		}
		b.log.WarnContext(ctx, "explaining why a request waits", "request", r.ID, "error", err)
	}
	return v.request(r)
}

// act applies a transition to a request that the caller can see, and saves it.
func (b *Broker) act(ctx context.Context, c *auth.Caller, tenant, ref string, how manner, transition func(*requestCall, *capacity.Request) error) (wire.Request, error) {
	outcome, err := b.transact(ctx, c, tenant, how, func(k *requestCall) (*capacity.Request, error) {
		r, err := visibleRequest(ctx, k.tx, c, tenant, ref)
		if err != nil {
			return nil, err
		}
		k.tx.Save(r)
		return r, transition(k, r)
	})
	return outcome.Request, err
}
