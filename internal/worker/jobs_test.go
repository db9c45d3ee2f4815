package worker

import (
	"testing"
	"time"
)

func TestDueJobsAreSpreadOverAtMostAnEighthOfTheirPeriod(t *testing.T) {
	const watch = 30 * time.Second
	for _, period := range []time.Duration{watch * 7 / 8, watch, 4 * watch, 20 * watch} {
		for _, due := range []int{1, jobBatch, 100, 1000, 100_000} {
			last := startDelay(due-1, due, period, watch)
			if last > max(period, watch)/8 || (last == 0) != (due <= jobBatch) || due >= 1000 && last < period/10 {
				t.Errorf("the last of %d jobs with a period of %s starts after %s", due, period, last)
			}
		}
	}
}
