// Package spec reads, measures and renders Google's resource bodies.
package spec

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// The functions here fix the package's signatures. None is implemented yet.

type Spec struct {
	Body                    json.RawMessage
	Name, Project, Location string
	Warnings                []string
}

type Lookup func(capacity.Reference) (json.RawMessage, error)

var errTODO = errors.ErrUnsupported

func Read(capacity.Kind, json.RawMessage) (*Spec, error)     { return nil, errTODO }
func Within(string, error) error                             { return errTODO }
func CheckName(capacity.Kind, string, json.RawMessage) error { return errTODO }
func CheckLocation(capacity.Kind, string) error              { return errTODO }
func WithServiceAccounts(capacity.Kind, json.RawMessage, []string) (json.RawMessage, error) {
	return nil, errTODO
}
func WithSSHKeys(capacity.Kind, json.RawMessage, []string) (json.RawMessage, error) {
	return nil, errTODO
}
func Measure(kind capacity.Kind, body json.RawMessage, project, location string, lookup Lookup) (capacity.Footprint, error) {
	return nil, errTODO
}
func Render(json.RawMessage, capacity.Target, capacity.Marker) (json.RawMessage, error) {
	return nil, errTODO
}
func Timeout(json.RawMessage, string) time.Duration { return 0 }
func Changes(kind capacity.Kind, before, after json.RawMessage) ([]string, error) {
	return nil, errTODO
}
func FromResource(capacity.Kind, json.RawMessage) (json.RawMessage, error)      { return nil, errTODO }
func Drift(kind capacity.Kind, body, resource json.RawMessage) []capacity.Drift { return nil }
func Accelerator(capacity.Kind, json.RawMessage) string                         { return "" }
