package gcp

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
)

type shareSettings struct {
	ShareType  string
	ProjectMap map[string]struct{ ProjectID text }
}

func (s shareSettings) shareType() string {
	switch {
	case s.ShareType != "" && s.ShareType != "SHARE_TYPE_UNSPECIFIED":
		return s.ShareType
	case len(s.ProjectMap) > 0:
		return "SPECIFIC_PROJECTS"
	default:
		return "LOCAL"
	}
}

// reshare returns the next patch of a reservation's sharing, or errSettled. A
// project in the paths is added if the patch has it, and removed if not.
func (c *Cloud) reshare(ctx context.Context, identity string, wanted, actual shareSettings) (*computepb.ShareSettings, []string, error) {
	add, remove, err := c.diffProjects(ctx, identity, wanted, actual)
	if err != nil {
		return nil, nil, err
	}
	patch := &computepb.ShareSettings{ShareType: new(wanted.shareType()), ProjectMap: map[string]*computepb.ShareSettingsProjectConfig{}}
	var paths []string
	if wanted.shareType() != actual.shareType() {
		paths = append(paths, "shareSettings.shareType")
	}
	for _, project := range add {
		patch.ProjectMap[project] = &computepb.ShareSettingsProjectConfig{ProjectId: &project}
	}
	for _, project := range slices.Concat(remove, add) {
		paths = append(paths, "shareSettings.projectMap."+project)
	}
	if len(paths) == 0 {
		return nil, nil, errSettled
	}
	return patch, paths, nil
}

// diffProjects returns the next step from one list of projects to another,
// although Google answers with numbers where the spec may have ids. Additions
// go first, so that the list is never empty on the way.
//
// An id whose number Berth may not read is taken to be one of the numbers that
// nothing else explains. If there are too many, those numbers are replaced by
// the ids in one step, after which they agree. So swapping one such project for
// another goes unnoticed, unless the spec names them by number.
func (c *Cloud) diffProjects(ctx context.Context, identity string, wanted, actual shareSettings) (add, remove []string, err error) {
	unexplained := maps.Clone(actual.ProjectMap)
	explain := func(project string) bool {
		before := len(unexplained)
		maps.DeleteFunc(unexplained, func(key string, entry struct{ ProjectID text }) bool {
			return key == project || string(entry.ProjectID) == project
		})
		return len(unexplained) < before
	}
	var unmatched, unresolved []string
	for _, project := range slices.Sorted(maps.Keys(wanted.ProjectMap)) {
		if !explain(project) {
			unmatched = append(unmatched, project)
		}
	}
	for _, project := range unmatched {
		if isNumber(project) || !slices.ContainsFunc(slices.Collect(maps.Keys(actual.ProjectMap)), isNumber) {
			add = append(add, project)
			continue
		}
		switch number, err := c.projectNumber(ctx, identity, project); {
		case barred(err):
			unresolved = append(unresolved, project)
		case err != nil:
			return nil, nil, err
		case !explain(number) && actual.ProjectMap[number].ProjectID == "":
			add = append(add, project)
		}
	}
	remove = slices.Sorted(maps.Keys(unexplained))
	numbers := slices.DeleteFunc(slices.Clone(remove), func(key string) bool { return !isNumber(key) })
	switch {
	case len(unresolved) > len(numbers):
		add = append(add, unresolved...)
	case len(unresolved) == len(numbers):
		remove = slices.DeleteFunc(remove, isNumber)
	case len(add) == 0:
		return unresolved, remove, nil
	}
	if len(add) > 0 {
		remove = nil
	}
	return add, remove, nil
}

func isNumber(project string) bool { return strings.Trim(project, "0123456789") == "" }

func (c *Cloud) projectNumber(ctx context.Context, identity, project string) (string, error) {
	return c.projectNumbers.get(ctx, cacheKey(project, identity), func(ctx context.Context) (string, error) {
		k := call{api: resourceManagerAPI, verb: verbGet, project: project, identity: identity}
		answer, err := send(ctx, c, k, resourcemanager.NewService, func(s *resourcemanager.Service) (*resourcemanager.Project, error) {
			return s.Projects.Get(project).Do()
		})
		read, unread := decode[struct{ ProjectNumber text }](answer)
		if err = cmp.Or(err, unread); err == nil && read.ProjectNumber == "" {
			err = unreadable("it has no project number")
		}
		return string(read.ProjectNumber), err
	})
}
