package spec

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

const (
	maxName        = 63
	maxClusterName = 51
)

var (
	namePattern   = regexp.MustCompile(`^[a-z]([-a-z0-9]*[a-z0-9])?$`)
	regionPattern = regexp.MustCompile(`^[a-z]{2,20}-[a-z]{2,20}\d{1,3}$`)
	zonePattern   = regexp.MustCompile(`^[a-z]{2,20}-[a-z]{2,20}\d{1,3}-[a-z][a-z0-9]{0,9}$`)
	// A project is an id, an id within a domain, or a number.
	projectPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]{0,99}$`)
)

// CheckName reports whether Google takes the name for this kind, and the names
// of the nodes that are derived from it. The error is about the field "name".
func CheckName(kind capacity.Kind, name string, body json.RawMessage) error {
	if problem := nameProblem(name, nameLimit(kind)); problem != "" {
		return capacity.Invalidf("name", "%s", problem)
	}
	if kind != capacity.TPUQueuedResource || len(body) == 0 {
		return nil
	}
	root, err := open(body)
	if err != nil {
		return err
	}
	nameNodes(root, name)
	if wrong := fieldsOf(checkNodeNames(root)); len(wrong) > 0 {
		return capacity.Invalidf("name", "nodes are named after it, and %s", wrong[0].Message)
	}
	return nil
}

func nameLimit(kind capacity.Kind) int {
	if kind == capacity.DataprocCluster {
		return maxClusterName
	}
	return maxName
}

func nameProblem(name string, limit int) string {
	switch {
	case len(name) > limit:
		return fmt.Sprintf("%.80q is longer than %d characters; shorten it", name, limit)
	case !namePattern.MatchString(name):
		return fmt.Sprintf("%q must be lower-case letters, digits and hyphens, start with a letter, and not end with a hyphen", name)
	}
	return ""
}

// CheckLocation reports whether the location has the form of a zone, or of a
// region if the kind lives in one. It does not know which of them exist.
func CheckLocation(kind capacity.Kind, location string) error {
	pattern, example := zonePattern, "us-central1-a"
	if kind.Regional() {
		pattern, example = regionPattern, "us-central1"
	}
	if !pattern.MatchString(location) {
		return fmt.Errorf("%.80q is not a %s; a %s needs one such as %s", location, scopeOf(kind), kind, example)
	}
	return nil
}

func scopeOf(kind capacity.Kind) string {
	if kind.Regional() {
		return "region"
	}
	return "zone"
}

func nameField(kind capacity.Kind) string {
	if kind == capacity.DataprocCluster {
		return "clusterName"
	}
	return "name"
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// identify notes what a field says of the resource's name and home.
func (r *reading) identify(key string, n *tree.Node, path string) {
	if r.lenient {
		return
	}
	if !n.Scalar() {
		r.fail(path, "%s", n.Mismatch("a string"))
		return
	}
	l := parseLink(n.Text)
	switch key {
	case "project", "projectId":
		l.project = l.name
	case "zone", "region", "location":
		l.location = l.name
	case "parent":
		if l.project == "" || l.location == "" {
			r.fail(path, "must be projects/PROJECT/locations/LOCATION; or remove it, since Berth writes it")
		}
	default:
		if l.collection != r.kind.Collection() {
			l = link{name: n.Text}
		}
		if problem := nameProblem(l.name, nameLimit(r.kind)); problem != "" {
			r.fail(path, "%s", problem)
		}
		r.agree(&r.name, l.name, "name", path)
	}
	r.locate(l, path)
}

// locate notes a link's project and location as the resource's own.
func (r *reading) locate(l link, path string) {
	switch {
	case l.project == "":
	case !projectPattern.MatchString(l.project):
		r.fail(path, "%.80q is not a project id or number", l.project)
	case isNumber(l.project):
		r.agree(&r.projectNumber, l.project, "project", path)
	default:
		r.agree(&r.project, l.project, "project", path)
	}
	if l.location != "" {
		if err := CheckLocation(r.kind, l.location); err != nil {
			r.fail(path, "%v", err)
		}
		r.agree(&r.location, l.location, scopeOf(r.kind), path)
	}
}

func (r *reading) agree(known *string, value, what, path string) {
	if *known != "" && *known != value {
		r.fail(path, "has the %s %.80q, but the spec also says %.80q; keep one", what, value, *known)
		return
	}
	*known = value
}
