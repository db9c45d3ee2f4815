// Package access tries every operation of openapi.yaml as every role, and with
// bad input. It has only tests.
package access
