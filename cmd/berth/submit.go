package main

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/client"
)

// asking is the flags that submit and tpu share.
type asking struct {
	Name          string            `help:"Its name, here and at Google. Generated when absent."`
	Project       string            `help:"The tenant's first project by default."`
	Zone          []string          `short:"z" aliases:"region,location" help:"Zones, regions or globs such as 'us-*', best first."`
	For           string            `placeholder:"8h" help:"How long to keep it once ready. Until released when absent."`
	StartAt       *time.Time        `placeholder:"TIME" help:"Book the quota from this RFC 3339 time."`
	EndBy         *time.Time        `placeholder:"TIME" help:"End it at this RFC 3339 time, whatever its state."`
	Priority      *int              `help:"Higher goes first."`
	Reclaimable   *bool             `help:"Let Berth take it back, so that it may borrow idle quota."`
	Race          bool              `help:"Try every location at once, and keep the first that is ready."`
	Requeue       bool              `help:"Queue again after a preemption or a reclaim."`
	Label         map[string]string `short:"l" mapsep:"none" placeholder:"KEY=VALUE" help:"A label. Repeat it for more."`
	SSHKey        []string          `sep:"none" placeholder:"USER:KEY" help:"A public key for its TPU VMs."`
	Justification string            `short:"m" help:"A note for the approvers."`
	DryRun        bool              `help:"Say what would happen, and store nothing."`
	waiting
}

func (f *asking) input() client.RequestInput {
	input := client.RequestInput{
		Name: f.Name, Project: f.Project, Locations: f.Zone, Duration: f.For, StartAt: f.StartAt, EndBy: f.EndBy,
		Priority: f.Priority, Reclaimable: f.Reclaimable, Labels: f.Label, SSHKeys: f.SSHKey, Justification: f.Justification,
	}
	if f.Race {
		input.Strategy = client.StrategyRace
	}
	if f.Requeue {
		input.OnLoss = client.OnLossRequeue
	}
	return input
}

// submit sends the file at path, if there is one, with input's fields set in it.
func (f *asking) submit(ctx context.Context, a *app, path string, input client.RequestInput) error {
	body, err := a.requestBody(path, input)
	if err != nil {
		return err
	}
	tenant, err := a.oneTenant(ctx)
	if err != nil {
		return err
	}
	request, err := client.Read[client.Request](a.api.CreateRequestWithBody(ctx, tenant,
		&client.CreateRequestParams{DryRun: optional(f.DryRun)}, body.contentType, bytes.NewReader(body.data)))
	if err != nil {
		return err
	}
	a.warn(request.Warnings)
	if f.DryRun {
		return a.print(request, func(t *table) { describeDryRun(t, request) })
	}
	return f.finish(ctx, a, request, client.StateActive, summarize)
}

func (a *app) requestBody(path string, input client.RequestInput) (file, error) {
	if path == "" {
		data, err := json.Marshal(input)
		return file{contentType: typeJSON, data: data}, err
	}
	body, err := a.readFile(path)
	if err != nil {
		return body, err
	}
	return body.with(input)
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		say(a.stderr, "warning: %s", warning)
	}
}

type submitCommand struct {
	File     string      `short:"f" placeholder:"FILE" help:"A request in JSON or YAML; - is standard input. Flags replace its fields."`
	Kind     client.Kind `help:"The kind of resource. The file may then be a bare spec."`
	Template string      `help:"A stored request to start from."`
	asking
}

func (c *submitCommand) Run(ctx context.Context, a *app) error {
	if c.File == "" && c.Template == "" {
		return usageErrorf("say what to submit with --file or --template")
	}
	input := c.input()
	input.Kind, input.Template = c.Kind, c.Template
	return c.submit(ctx, a, c.File, input)
}

type tpuCommand struct {
	Accelerator string `arg:"" help:"The slice, such as v5litepod-16 or v6e-8."`
	Runtime     string `help:"The runtime version. The family's default when absent."`
	Spot        bool   `xor:"tier" help:"Use spot capacity, which Google may preempt."`
	Reserved    bool   `xor:"tier" help:"Use capacity that is reserved at Google."`
	asking
}

func (c *tpuCommand) Run(ctx context.Context, a *app) error {
	type object = map[string]any
	node := object{"acceleratorType": c.Accelerator}
	if c.Runtime != "" {
		node["runtimeVersion"] = c.Runtime
	}
	spec := object{"tpu": object{"nodeSpec": []object{{"node": node}}}}
	if c.Spot {
		spec["spot"] = object{}
	}
	if c.Reserved {
		spec["guaranteed"] = object{"reserved": true}
	}
	input := c.input()
	input.Kind = client.KindTPUQueuedResource
	if len(input.Locations) == 0 {
		input.Locations = []string{"*"}
	}
	var err error
	if input.Spec, err = json.Marshal(spec); err != nil {
		return err
	}
	return c.submit(ctx, a, "", input)
}
