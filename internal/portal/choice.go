package portal

import (
	"cmp"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

// choice is a select, with its first option standing for no filter.
type choice struct {
	Name, Label, Chosen string
	Options             []option
}

type option struct{ Value, Title string }

func (v *visit) choice(name, label string, options ...option) choice {
	return choice{Name: name, Label: label, Chosen: v.text(name), Options: options}
}

func (v *visit) tenantChoice() (choice, error) {
	tenants, err := v.allTenants()
	return v.choiceOf(tenants), err
}

func (v *visit) choiceOf(tenants []wire.Tenant) choice {
	options := []option{{"", "All tenants"}}
	for _, tenant := range tenants {
		options = append(options, option{tenant.Name, tenant.Name})
	}
	return v.choice("tenant", "Tenant", options...)
}

func (v *visit) chosenTenant() string { return cmp.Or(v.text("tenant"), broker.AllTenants) }

func (v *visit) kindChoice() choice {
	options := []option{{"", "All kinds"}}
	for _, kind := range capacity.Kinds() {
		options = append(options, option{string(kind), kindTitles[wire.Kind(kind)]})
	}
	return v.choice("kind", "Kind", options...)
}
