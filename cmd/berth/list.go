package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/berth/berth/client"
)

type listCommand struct {
	All      bool     `short:"a" xor:"state" help:"Include finished requests."`
	State    []string `xor:"state" help:"Only these states."`
	Kind     string   `help:"Only this kind."`
	Owner    string   `help:"Only this owner's; me is you."`
	Label    []string `short:"l" sep:"none" placeholder:"KEY=VALUE" help:"Only those with this label."`
	Awaiting bool     `help:"Only those that wait for your decision."`
	StuckFor string   `placeholder:"1h" help:"Only those that have not moved on for this long."`
	Limit    uint16   `default:"100" help:"The most to show; 0 is all."`
}

func unfinishedStates() []string {
	return each([]client.State{
		client.StatePendingApproval, client.StateQueued, client.StateProvisioning,
		client.StateActive, client.StateStopped, client.StateReleasing,
	}, func(state client.State) string { return string(state) })
}

func (c *listCommand) fetch(ctx context.Context, a *app) (list[client.Request], error) {
	states := each(c.State, strings.ToUpper)
	if len(states) == 0 && !c.All {
		states = unfinishedStates()
	}
	params := client.ListRequestsParams{
		State: optionalList(states), Kind: optional(c.Kind), Owner: optional(c.Owner),
		Label: optionalList(c.Label), StuckFor: optional(c.StuckFor),
	}
	if c.Awaiting {
		params.Awaiting = new("me")
	}
	return gather(int(c.Limit), func(size *int, token *string) (list[client.Request], error) {
		params.PageSize, params.PageToken = size, token
		return client.Read[list[client.Request]](a.api.ListRequests(ctx, cmp.Or(a.tenant, everyTenant), &params))
	})
}

func (c *listCommand) Run(ctx context.Context, a *app) error {
	requests, err := c.fetch(ctx, a)
	if err != nil {
		return err
	}
	if requests.NextPageToken != "" {
		defer say(a.stderr, "These are the newest %d; --limit 0 shows all.", c.Limit)
	}
	return a.print(requests, func(t *table) {
		t.row("REQUEST", "KIND", "STATE", "REASON", "FOOTPRINT", "LOCATION", "OWNER", "AGE", "LEFT")
		for _, r := range requests.Items {
			location, left := commas(r.Locations), ""
			if r.Cloud != nil {
				location = r.Cloud.Location
			}
			if r.ExpiresAt != nil && !r.State.Final() {
				left = span(time.Until(*r.ExpiresAt))
			}
			t.row(fullName(r), string(r.Kind), string(r.State), r.Reason, footprintText(r.Footprint),
				location, r.Owner, span(time.Since(r.CreatedAt)), left)
		}
	})
}
