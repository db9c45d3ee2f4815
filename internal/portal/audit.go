package portal

import (
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/wire"
)

type auditPage struct {
	Events  []wire.Event
	Filters []choice
	Next    string
}

func (v *visit) audit() error {
	events, err := v.broker.RecentEvents(v.ctx, v.caller, broker.Feed{Tenant: v.chosenTenant()}, v.page())
	if err != nil {
		return err
	}
	tenants, err := v.tenantChoice()
	if err != nil {
		return err
	}
	return v.show("audit", "Audit trail", auditPage{Events: events.Items, Filters: []choice{tenants}, Next: v.with("page", events.NextPageToken)})
}
