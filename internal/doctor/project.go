package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/store"
)

// access is a project, and whom Berth calls it as.
type access struct{ project, identity string }

func (a access) String() string {
	if a.identity == "" {
		return a.project
	}
	return a.project + " as " + a.identity
}

// projects checks each access once, and compares each project and kind once.
func (e *examination) projects(ctx context.Context, rules *store.Rules) {
	checked, compared := map[access]bool{}, map[capacity.Place]bool{}
	for _, tenant := range rules.TenantNames {
		for _, project := range rules.Tenants[tenant].Projects {
			a := access{project.ID, project.Impersonate}
			if checked[a] {
				continue
			}
			checked[a] = true
			var places []capacity.Place
			for _, kind := range e.usableKinds(ctx, a) {
				if place := (capacity.Place{Kind: kind, Project: a.project}); !compared[place] {
					compared[place], place.Identity = true, a.identity
					places = append(places, place)
				}
			}
			e.compare(ctx, places)
		}
	}
}

// usableKinds checks an access, and returns the kinds that it has all it needs for.
func (e *examination) usableKinds(ctx context.Context, a access) []capacity.Kind {
	if !e.impersonation(ctx, a) {
		return nil
	}
	lacking := slices.Concat(e.disabledAPIs(ctx, a), e.missingPermissions(ctx, a))
	return slices.DeleteFunc(slices.Clone(e.Kinds), func(kind capacity.Kind) bool {
		needed := gcp.AccessFor(kind)
		unusable := slices.ContainsFunc(slices.Concat(needed.APIs, needed.Permissions), func(need string) bool { return slices.Contains(lacking, need) })
		if unusable {
			e.found(Noted, a.String(), fmt.Sprintf("%s was not compared with the database. If you do not use it, leave it out of --kinds.", kind))
		}
		return unusable
	})
}

func (e *examination) impersonation(ctx context.Context, a access) bool {
	if a.identity == "" || !e.Cloud.Authenticates() {
		return true
	}
	if err := e.Cloud.CheckToken(ctx, a.identity); err != nil {
		grant := command("gcloud", "iam", "service-accounts", "add-iam-policy-binding", a.identity,
			"--member=serviceAccount:"+e.ServiceAccount, "--role="+gcp.ImpersonationRole)
		e.found(Broken, a.String(), err.Error(), enableOr(err, "iamcredentials.googleapis.com", grant))
		return false
	}
	e.found(Healthy, a.String(), "Berth may impersonate it.")
	return true
}

// disabledAPIs also returns those of which Google would not say.
func (e *examination) disabledAPIs(ctx context.Context, a access) (disabled []string) {
	services := gcp.AccessFor(e.Kinds...).APIs
	for _, service := range services {
		switch enabled, err := e.Cloud.APIEnabled(ctx, a.project, a.identity, service); {
		case err != nil:
			e.found(Broken, a.String(), fmt.Sprintf("A read of %s failed: %v", service, err))
		case !enabled:
			e.found(Broken, a.String(), service+" is not enabled.", enable(service, a.project))
		default:
			continue
		}
		disabled = append(disabled, service)
	}
	if len(disabled) == 0 {
		e.found(Healthy, a.String(), "Enabled: "+strings.Join(services, ", ")+".")
	}
	return disabled
}

func (e *examination) missingPermissions(ctx context.Context, a access) []string {
	needed := gcp.AccessFor(e.Kinds...).Permissions
	missing, err := e.Cloud.MissingPermissions(ctx, a.project, a.identity, needed)
	project := "--project=" + a.project
	switch {
	case err != nil:
		e.found(Broken, a.String(), "The permissions cannot be tested: "+err.Error(),
			enableOr(err, "cloudresourcemanager.googleapis.com", command("gcloud", "projects", "describe", a.project)))
	case len(missing) > 0:
		// The role may exist or not, and may be bound or not.
		all := strings.Join(needed, ",")
		e.found(Broken, a.String(), "Missing permissions: "+strings.Join(missing, ", ")+".",
			"P="+all+"; "+command("gcloud", "iam", "roles", "update", "berth", project)+" --add-permissions=$P || "+
				command("gcloud", "iam", "roles", "create", "berth", project)+" --permissions=$P",
			command("gcloud", "projects", "add-iam-policy-binding", a.project,
				"--member=serviceAccount:"+cmp.Or(a.identity, e.ServiceAccount), "--role=projects/"+a.project+"/roles/berth"))
	default:
		e.found(Healthy, a.String(), fmt.Sprintf("All %d permissions are granted.", len(needed)))
	}
	return missing
}

func enable(service, project string) string {
	return command("gcloud", "services", "enable", service, "--project="+project)
}

// Such an API must be on in the caller's own project, which only Google's error names.
var disabledIn = regexp.MustCompile(`has not been used in project (\S+)`)

func enableOr(err error, service, otherwise string) string {
	if match := disabledIn.FindStringSubmatch(err.Error()); match != nil {
		return enable(service, match[1])
	}
	return otherwise
}
