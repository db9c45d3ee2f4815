// Package examples holds the sample files that `server dev` uses and that the
// tests run.
package examples

import _ "embed" // For the files below.

// Config is the demo's tenants, pools, policies and templates.
//
//go:embed berth.yaml
var Config []byte

// Request is the request that the demo takes through approval.
//
//go:embed requests/tpu-queued-resource.yaml
var Request []byte
