package store_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/store"
)

// More scans wait behind a stalled one than there are connections.
func TestScansThatWaitToBeRecordedHoldNoConnection(t *testing.T) {
	f := open(t)
	const scans = 40
	locked, unlock := make(chan struct{}), make(chan struct{})
	var calls sync.WaitGroup
	var lines []int
	for range scans {
		calls.Go(func() {
			if err := f.EditScans(t.Context(), 0, func(tx store.ScansTx) error {
				_, err := tx.Scans(t.Context(), "p")
				if lines = append(lines, tx.Waiting); len(lines) == 1 {
					close(locked)
					<-unlock
				}
				return err
			}); err != nil {
				t.Error(err)
			}
		})
	}
	<-locked

	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := f.EditScans(impatient, 0, func(store.ScansTx) error { return nil }); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a caller whose time ran out got %v", err)
	}
	var waiting int
	err := f.connect().QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'advisory'`).Scan(&waiting)
	close(unlock)
	calls.Wait()
	f.check(err)
	if waiting > 0 {
		t.Errorf("%d connections waited for the lock, want none", waiting)
	}
	if second, last := lines[1], lines[scans-1]; second < scans/2 || last != 0 {
		t.Errorf("the second scan saw %d waiting and the last %d; want most of the %d, and none", second, last, scans)
	}
}
