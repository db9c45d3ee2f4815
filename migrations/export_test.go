package migrations

import (
	"context"

	"github.com/golang-migrate/migrate/v4"
)

// The tests stand outside the package because pgtest imports it.
var UpFrom = up

func Down(ctx context.Context, url string) error {
	return run(ctx, url, files, (*migrate.Migrate).Down)
}
