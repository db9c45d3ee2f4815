// Package retention tests which records a running server deletes, and which it keeps.
package retention
