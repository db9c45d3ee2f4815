package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The live heap of a replica is usually so small that the garbage collector would run all the time. A higher GOGC would cure
// that, but would also multiply a large heap. So GOGC is raised only while the heap is small.
const (
	// minHeapGoal is how large the heap may always grow before a collection.
	minHeapGoal = 104 << 20
	// defaultGCPercent is Go's. maxGCPercent limits the overshoot when the live heap grows between two adjustments.
	defaultGCPercent, maxGCPercent = 100, 300
	gcAdjustInterval               = 250 * time.Millisecond
)

// keepMinHeapGoal adjusts GOGC for as long as the process runs.
func keepMinHeapGoal() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	current := defaultGCPercent
	for range time.Tick(gcAdjustInterval) {
		metrics.Read(samples)
		// Setting it stops the world, so that is done only after a collection has changed it.
		if next := gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()); next != current {
			current = next
			debug.SetGCPercent(current)
		}
	}
}

// gcPercent returns the GOGC that puts the next collection at minHeapGoal. Go's goal is live + (live + roots) * GOGC / 100.
func gcPercent(live, roots uint64) int {
	percent := 100 * (minHeapGoal - float64(live)) / float64(live+roots+1)
	return int(min(max(percent, defaultGCPercent), maxGCPercent))
}
