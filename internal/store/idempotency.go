package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/store/db"
)

// IdempotencyWindow is how long a key's first answer is replayed.
const IdempotencyWindow = 24 * time.Hour

// IdempotencyKey is one caller's key in one tenant.
type IdempotencyKey struct{ Subject, Tenant, Key string }

// Recall returns the digest of the call that first had the key, and its answer.
// Both are nil when the key is new.
func (tx *Tx) Recall(ctx context.Context, key IdempotencyKey) (digest []byte, answer json.RawMessage, err error) {
	rows, err := tx.q.RecallAnswer(ctx, db.RecallAnswerParams{
		Subject: key.Subject, Tenant: key.Tenant, Key: key.Key, Since: tx.Now.Add(-IdempotencyWindow),
	})
	if err != nil || len(rows) == 0 {
		return nil, nil, err
	}
	return rows[0].Digest, rows[0].Answer, nil
}

// Remember has the commit keep the answer. If another call with the key commits
// first, this transaction runs again and can Recall that one's.
func (tx *Tx) Remember(key IdempotencyKey, digest []byte, answer json.RawMessage) {
	tx.changes.answers = append(tx.changes.answers, db.RememberAnswerParams{
		Subject: key.Subject, Tenant: key.Tenant, Key: key.Key, Digest: digest, Answer: answer,
		Now: tx.Now, Since: tx.Now.Add(-IdempotencyWindow),
	})
}
