// Command accessgen writes the APIs and permissions that each kind needs to the
// named file, for Terraform to read.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
)

func main() {
	type access struct {
		APIs        []string `json:"apis"`
		Permissions []string `json:"permissions"`
	}
	byKind := map[capacity.Kind]access{}
	for _, kind := range capacity.Kinds() {
		byKind[kind] = access(gcp.AccessFor(kind))
	}
	text, err := json.MarshalIndent(byKind, "", "  ")
	if err == nil {
		err = os.WriteFile(os.Args[1], append(text, '\n'), 0o644) //nolint:gosec // A source file, named by go:generate.
	}
	if err != nil {
		log.Fatal(err)
	}
}
