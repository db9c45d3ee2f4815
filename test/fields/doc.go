// Package fields tests that every field of every kind travels from a spec to
// Google, or is refused by name. It spans the spec reader, the drivers and the
// simulator, and so belongs to none of them.
package fields
