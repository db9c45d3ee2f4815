package manual_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/auth/oidctest"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestTheNotebookGetsOneTPUAndGivesItBack(t *testing.T) {
	t.Parallel()
	need(t, "python3", "curl")
	var notebook struct {
		Cells []struct {
			Type   string   `json:"cell_type"`
			Source []string `json:"source"`
		} `json:"cells"`
	}
	if err := json.Unmarshal(read(t, "../../examples/notebook.ipynb"), &notebook); err != nil {
		t.Fatal(err)
	}
	var cells []string
	for _, cell := range notebook.Cells {
		if cell.Type == "code" {
			cells = append(cells, strings.Join(cell.Source, ""))
		}
	}
	// The notebook says that this cell can be run twice.
	asking := slices.IndexFunc(cells, func(cell string) bool { return strings.Contains(cell, `berth("POST", requests, ask)`) })
	cells = slices.Insert(cells, asking, cells[asking])

	provider := oidctest.Start(t)
	env := servertest.Start(t, servertest.Options{Configure: func(c *server.Config) {
		c.OIDCIssuer, c.OIDCAudiences = provider.URL, []string{"gcloud"}
	}})
	env.Tenant("vision")
	env.Pool("v5e", "tpu/v5e", 64)
	ada := env.User("ada@example.com", "vision", "member")
	idToken := provider.IDToken(oidctest.User{Email: "ada@example.com"}, oidctest.Claims{"aud": "gcloud"})

	// -S leaves only the standard library to import.
	output := run(t, env, idToken, t.TempDir(), "python3", "-S", "-c", strings.Join(cells, "\n"))
	wantText(t, "the output", output, "ada@example.com in vision", "tpu-vm ssh", "request.extended", "RELEASED after")
	made := servertest.As[wire.RequestList](ada.Get("/v1/tenants/vision/requests")).Items
	if len(made) != 1 || made[0].State != wire.StateReleased || made[0].Extension != "1h" || len(env.Sim.Resources()) > 0 {
		t.Errorf("requests: %+v; left at Google: %d", made, len(env.Sim.Resources()))
	}
}
