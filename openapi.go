// Package berth holds the description of Berth's API, from which the server's
// routes, its wire types and the Go client are generated.
package berth

import _ "embed"

// OpenAPI is the text of openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
