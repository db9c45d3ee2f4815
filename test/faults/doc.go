// Package faults tests Berth's promises under faults.
//
// A world is the real broker, worker, store and drivers on real PostgreSQL,
// with the simulator for Google and one clock that only the test moves. Nothing
// in it runs by itself: a test makes each pass, step and list, and the promises
// are checked after every one. docs/promises.md says which test keeps which.
package faults
