// Package wire holds the types of Berth's API, generated from openapi.yaml.
package wire

//go:generate oapi-codegen -config oapi-codegen.yaml ../../openapi.yaml
