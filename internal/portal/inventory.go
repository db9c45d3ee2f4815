package portal

import "github.com/berth/berth/internal/wire"

type inventoryPage struct {
	wire.Inventory
	Filters []choice
	Next    string
}

func (v *visit) inventory() error {
	params := wire.GetInventoryParams{Kind: v.text("kind"), PageSize: v.page().Size, PageToken: v.page().Token}
	if v.checked("managed") {
		params.Managed = new(v.text("managed") == "true")
	}
	list, err := v.broker.Inventory(v.ctx, v.caller, params)
	if err != nil {
		return err
	}
	return v.show("inventory", "Inventory", inventoryPage{Inventory: list, Next: v.with("page", list.NextPageToken), Filters: []choice{
		v.choice("managed", "Show", option{"", "Everything"}, option{"false", "Unmanaged"}, option{"true", "Managed"}), v.kindChoice(),
	}})
}

func (v *visit) adopt() error {
	outcome, err := v.broker.ImportResource(v.ctx, v.caller, v.text("tenant"),
		wire.Import{Kind: wire.Kind(v.text("kind")), ID: v.text("id"), Owner: v.text("owner"), Protected: new(v.checked("protected"))},
		wire.ImportResourceParams{})
	r := outcome.Request
	return v.done(err, requestPath(r.Tenant, r.ID), "Adopted "+r.Name+".")
}
