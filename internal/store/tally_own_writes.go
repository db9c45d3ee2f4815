package store

import (
	"strconv"
	"sync"
)

// Most changes that a tally must catch up on are this replica's own. So a commit leaves with the sums what its requests now count
// as, and the next update need not read those requests back. PostgreSQL still says which requests have changed, and to which
// version, so an own write that is missing or has been overwritten only costs a read.

// maxOwnWrites limits the own writes that are kept for sums that nobody reads.
const maxOwnWrites = 512

// ownWrite is what one version of a request counts as, under one version of the rules.
type ownWrite struct {
	countedRequest
	version, rulesVersion int64
	into                  *ownWrites
}

// versionKey names one version of a request, as changedQuery does.
func versionKey(id string, version int64) string { return id + "/" + strconv.FormatInt(version, 10) }

// ownWrites has the writes to one scope's requests that this replica has committed since the sums' last update.
type ownWrites struct {
	mu     sync.Mutex
	writes []ownWrite
}

// countOwnWrite counts a request that the transaction stores, if this replica has sums that include it.
func (tx *Tx) countOwnWrite(rec *record) {
	if rec.State.Final() || tx.editingRules {
		return
	}
	scope, _ := tx.Rules.tallyScope(TallyQuery{Tenant: rec.Tenant})
	if s := tx.tallies.find(scope); s != nil {
		counted := count(rec.Request, tx.Rules.PriceList, tx.Now)
		tx.ownWrites = append(tx.ownWrites, ownWrite{counted, rec.version, tx.Rules.Version, &s.own})
	}
}

// keep hands the write to its sums. The write must have been committed, or another could get the same version.
func (w ownWrite) keep() {
	w.into.mu.Lock()
	defer w.into.mu.Unlock()
	if len(w.into.writes) < maxOwnWrites {
		w.into.writes = append(w.into.writes, w)
	}
}

// take forgets all the writes, and returns those that were counted under that version of the rules, by versionKey.
func (o *ownWrites) take(rulesVersion int64) map[string]countedRequest {
	o.mu.Lock()
	defer o.mu.Unlock()
	byKey := make(map[string]countedRequest, len(o.writes))
	for _, w := range o.writes {
		if w.rulesVersion == rulesVersion {
			byKey[versionKey(w.id, w.version)] = w.countedRequest
		}
	}
	o.writes = nil
	return byKey
}
