// Package deploy holds the files that deploy and watch Berth, and the tests
// that keep them true to the code.
package deploy

//go:generate go run ./accessgen terraform/project/access.json
