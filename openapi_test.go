package berth_test

import (
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/berth/berth"
)

func TestDescriptionAndItsExamplesAreValid(t *testing.T) {
	description, err := openapi3.NewLoader().LoadFromData(berth.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := description.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
}
