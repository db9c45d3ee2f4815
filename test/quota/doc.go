// Package quota checks sharing, bookings and budgets through the API of a whole
// server. It has only tests.
package quota
