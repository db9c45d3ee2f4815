package main

import "testing"

func TestOnlyASmallHeapMayGrowByMoreThanGosDefault(t *testing.T) {
	const roots = 4 << 20
	for live := uint64(0); live < 1<<30; live += 1 << 20 {
		percent := gcPercent(live, roots)
		goal := float64(live) + float64(live+roots)*float64(percent)/100
		if percent < defaultGCPercent || percent > defaultGCPercent && goal > minHeapGoal {
			t.Fatalf("with %d MB live, GOGC is %d and the goal is %.0f MB", live>>20, percent, goal/(1<<20))
		}
		if percent < maxGCPercent && goal < 0.99*minHeapGoal {
			t.Fatalf("with %d MB live, the goal is only %.0f MB", live>>20, goal/(1<<20))
		}
	}
}
