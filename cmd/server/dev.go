package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/berth/berth/internal/dev"
)

type devCommand struct {
	dev.Config `embed:""`
}

func (c *devCommand) Run(ctx context.Context, parsed *kong.Context) error {
	return dev.Run(ctx, c.Config, parsed.Stdout, parsed.Stderr)
}
