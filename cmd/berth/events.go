package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/client"
)

type eventsCommand struct {
	Request string `arg:"" optional:"" help:"A name, TENANT/NAME or an id. Every event that you may see when absent."`
	Follow  bool   `short:"f" help:"Go on as events happen. For one request, stop when it ends."`
	After   string `placeholder:"ID" help:"Start after this event; now skips the past."`
}

func (c *eventsCommand) Run(ctx context.Context, a *app) error {
	feed := client.Feed{Tenant: cmp.Or(a.tenant, everyTenant), After: c.After}
	follow := c.Follow
	if c.Request != "" {
		// The id, since the name may pass to a newer request between two calls.
		request, err := target{c.Request}.read(ctx, a)
		if err != nil {
			return err
		}
		feed.Tenant, feed.Request = request.Tenant, request.ID
		if follow && request.State.Final() && c.After != "" {
			follow = false // its last event may lie before the start
		}
	}
	if follow {
		return a.follow(ctx, feed)
	}
	events, err := gather(0, func(size *int, token *string) (list[client.Event], error) {
		after := optional(feed.After)
		if token != nil {
			after = nil
		}
		if feed.Request == "" {
			return client.Read[list[client.Event]](a.api.ListEvents(ctx, feed.Tenant,
				&client.ListEventsParams{After: after, PageSize: size, PageToken: token}))
		}
		return client.Read[list[client.Event]](a.api.ListRequestEvents(ctx, feed.Tenant, feed.Request,
			&client.ListRequestEventsParams{After: after, PageSize: size, PageToken: token}))
	})
	if err != nil {
		return err
	}
	return a.print(events, func(t *table) {
		t.row("ID", "TIME", "ABOUT", "TYPE", "ACTOR", "MESSAGE")
		for _, event := range events.Items {
			t.row(eventCells(event)...)
		}
	})
}

func (a *app) follow(ctx context.Context, feed client.Feed) error {
	for event, err := range a.api.Follow(ctx, feed) {
		if err != nil {
			return err
		}
		if err := a.printEvent(event); err != nil {
			return err
		}
		if feed.Request != "" && event.State.Final() {
			break
		}
	}
	return nil
}

// printEvent writes one line, or one YAML document, that a reader can act on at once.
func (a *app) printEvent(event client.Event) error {
	switch a.format {
	case formatJSON:
		line, err := marshal(event, "")
		if err == nil {
			_, err = a.stdout.Write(line)
		}
		return err
	case formatYAML:
		if _, err := fmt.Fprintln(a.stdout, "---"); err != nil {
			return err
		}
	}
	return a.print(event, func(t *table) { t.row(eventCells(event)...) })
}

func eventCells(e client.Event) []string {
	about := cmp.Or(e.RequestName, e.Subject)
	if e.Tenant != "" && about != "" {
		about = e.Tenant + "/" + about
	}
	return []string{
		e.ID, e.Time.Local().Format(time.DateTime), cmp.Or(about, e.Tenant), e.Type, e.Actor,
		sentence(stateText(e.State, e.Reason), e.Message),
	}
}
