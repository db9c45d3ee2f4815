// Package client is the Go client of Berth's API, generated from openapi.yaml.
package client

//go:generate oapi-codegen -config oapi-codegen.yaml ../openapi.yaml
