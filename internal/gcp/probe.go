package gcp

import (
	"context"
	"regexp"
	"slices"

	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"

	"github.com/berth/berth/internal/capacity"
)

// Authenticates reports whether calls carry credentials. With an endpoint of
// the operator's they do not.
func (c *Cloud) Authenticates() bool { return c.own != nil }

// CheckToken reports why no token can be had for an identity: Berth's own when
// it is empty, and otherwise a service account that Berth impersonates.
func (c *Cloud) CheckToken(ctx context.Context, identity string) error {
	if _, failure := c.authorization(ctx, identity); failure != nil {
		return failure
	}
	return nil
}

var speaksOfDisabledAPI = regexp.MustCompile(`SERVICE_DISABLED|accessNotConfigured|has not been used in project|it is disabled`)

// APIEnabled reports whether one of Access.APIs is enabled in a project. It
// tries a read of that API, which needs no permission beyond the drivers' own.
// An error means that the answer did not tell.
func (c *Cloud) APIEnabled(ctx context.Context, project, identity, service string) (bool, error) {
	k := call{verb: verbList, project: project, identity: identity}
	var err error
	switch service {
	case tpuAPI.service():
		k.api = tpuAPI
		_, err = c.listTPUZones(ctx, k)
	case computeAPI.service():
		k.api = computeAPI
		_, err = c.computeRegions(ctx, k)
	case dataprocAPI.service():
		_, err = clusters{c}.list(ctx, capacity.Place{Kind: capacity.DataprocCluster, Project: project, Location: "us-central1", Identity: identity}, "")
	default:
		return false, failuref(capacity.Refused, "Berth does not use %s", service)
	}
	if classOf(err) == capacity.Refused && speaksOfDisabledAPI.MatchString(err.Error()) {
		return false, nil
	}
	return err == nil, err
}

// MissingPermissions returns those of the permissions that the identity lacks
// on a project. Google tests up to 100 at a time, which AccessFor stays within.
func (c *Cloud) MissingPermissions(ctx context.Context, project, identity string, permissions []string) ([]string, error) {
	k := call{api: resourceManagerAPI, verb: verbGet, project: project, identity: identity}
	answer, err := send(ctx, c, k, resourcemanager.NewService, func(s *resourcemanager.Service) (*resourcemanager.TestIamPermissionsResponse, error) {
		return s.Projects.TestIamPermissions(project, &resourcemanager.TestIamPermissionsRequest{Permissions: permissions}).Do()
	})
	if err != nil {
		return nil, err
	}
	held, err := decode[struct{ Permissions []string }](answer)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(permissions), func(p string) bool { return slices.Contains(held.Permissions, p) }), nil
}
