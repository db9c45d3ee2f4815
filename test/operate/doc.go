// Package operate tests what operators do to a whole installation: they watch
// it, restart it, restore it and put a pooler in front of its database.
package operate
