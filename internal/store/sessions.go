package store

import (
	"context"

	"github.com/berth/berth/internal/store/db"
)

// InsertSession stores a session under the hash of its secret, and deletes those that have ended.
func (s *Store) InsertSession(ctx context.Context, t Token, hash []byte) error {
	return s.q.InsertSession(ctx, db.InsertSessionParams{
		ID: t.ID, Hash: hash, Subject: t.Subject, Description: t.Description,
		Groups: append([]string{}, t.Groups...), CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt,
	})
}

// BarSignIn keeps a leaver out, whatever the identity provider says of them and their groups.
func (tx *Tx) BarSignIn(subject string) { queued(tx.q.InsertLeaver(tx.ctx, subject)) }

// AllowSignIn undoes BarSignIn.
func (tx *Tx) AllowSignIn(subject string) { queued(tx.q.DeleteLeaver(tx.ctx, subject)) }
