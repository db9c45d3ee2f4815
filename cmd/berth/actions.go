package main

import (
	"context"
	"net/http"
	"strconv"

	"github.com/berth/berth/client"
)

// action is one of the API's calls on a request.
type action func(ctx context.Context, tenant, ref string, editors ...client.RequestEditorFn) (*http.Response, error)

// act makes the call and prints the request, once it is in the goal state if
// w asks to wait.
func (t target) act(ctx context.Context, a *app, call action, w waiting, goal client.State) error {
	tenant, ref, err := t.resolve(ctx, a)
	if err != nil {
		return err
	}
	request, err := client.Read[client.Request](call(ctx, tenant, ref))
	if err != nil {
		return err
	}
	return w.finish(ctx, a, request, goal, summarize)
}

type releaseCommand struct {
	target
	waiting
}

func (c *releaseCommand) Run(ctx context.Context, a *app) error {
	return c.act(ctx, a, a.api.ReleaseRequest, c.waiting, client.StateReleased)
}

type retryCommand struct {
	target
	waiting
}

func (c *retryCommand) Run(ctx context.Context, a *app) error {
	return c.act(ctx, a, a.api.RetryRequest, c.waiting, client.StateActive)
}

type stopCommand struct {
	target
	waiting
}

func (c *stopCommand) Run(ctx context.Context, a *app) error {
	return c.act(ctx, a, a.api.StopRequest, c.waiting, client.StateStopped)
}

type startCommand struct {
	target
	waiting
}

func (c *startCommand) Run(ctx context.Context, a *app) error {
	return c.act(ctx, a, a.api.StartRequest, c.waiting, client.StateActive)
}

type resetCommand struct{ target }

func (c *resetCommand) Run(ctx context.Context, a *app) error {
	return c.act(ctx, a, a.api.ResetRequest, waiting{}, "")
}

type extendCommand struct {
	target
	By string `required:"" placeholder:"4h" help:"How much longer."`
}

func (c *extendCommand) Run(ctx context.Context, a *app) error {
	extend := func(ctx context.Context, tenant, ref string, _ ...client.RequestEditorFn) (*http.Response, error) {
		return a.api.ExtendRequest(ctx, tenant, ref, nil, client.Extension{By: c.By})
	}
	return c.act(ctx, a, extend, waiting{}, "")
}

// protect reads the request first, since a PUT to a mistyped name tries to make one.
func (t target) protect(ctx context.Context, a *app, protected bool) error {
	request, err := t.read(ctx, a)
	if err != nil {
		return err
	}
	request, err = client.Read[client.Request](a.api.PutRequest(ctx, request.Tenant, request.ID, nil, client.RequestInput{Protected: &protected}))
	if err != nil {
		return err
	}
	return waiting{}.finish(ctx, a, request, "", func(t *table, r client.Request) {
		summarize(t, r)
		t.field("Protected", strconv.FormatBool(r.Protected))
	})
}

type protectCommand struct{ target }

func (c *protectCommand) Run(ctx context.Context, a *app) error { return c.protect(ctx, a, true) }

type unprotectCommand struct{ target }

func (c *unprotectCommand) Run(ctx context.Context, a *app) error { return c.protect(ctx, a, false) }

// deciding never looks the revision up itself: that would approve an edit
// which the approver has not seen.
type deciding struct {
	target
	Comment  string `short:"m" help:"A note for the asker and the audit trail."`
	Revision *int   `help:"The revision that you reviewed. Needed once the request has been edited."`
	Override bool   `help:"Decide as an admin, in the approvers' place."`
}

func (d *deciding) decide(ctx context.Context, a *app,
	send func(context.Context, string, string, client.Decision, ...client.RequestEditorFn) (*http.Response, error),
) error {
	call := func(ctx context.Context, tenant, ref string, _ ...client.RequestEditorFn) (*http.Response, error) {
		return send(ctx, tenant, ref, client.Decision{Comment: d.Comment, Revision: d.Revision, Override: d.Override})
	}
	return d.act(ctx, a, call, waiting{}, "")
}

type approveCommand struct{ deciding }

func (c *approveCommand) Run(ctx context.Context, a *app) error {
	return c.decide(ctx, a, a.api.ApproveRequest)
}

type rejectCommand struct{ deciding }

func (c *rejectCommand) Run(ctx context.Context, a *app) error {
	return c.decide(ctx, a, a.api.RejectRequest)
}
