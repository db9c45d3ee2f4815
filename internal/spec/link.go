package spec

import (
	"regexp"
	"strings"

	"github.com/berth/berth/internal/capacity"
)

// link is what a URL, a partial URL or a bare name says of a resource.
type link struct {
	project, location string
	// collection and name are the last two segments.
	collection, name string
}

func parseLink(url string) link {
	var l link
	segments := strings.Split(strings.TrimRight(url, "/"), "/")
	for i := 0; i+1 < len(segments); i++ {
		switch segments[i] {
		case "projects":
			i++
			l.project = segments[i]
		case "zones", "regions", "locations":
			i++
			l.location = segments[i]
		}
	}
	l.name = segments[len(segments)-1]
	if len(segments) > 1 {
		l.collection = segments[len(segments)-2]
	}
	return l
}

func shortName(url string) string {
	url = strings.TrimRight(url, "/")
	return url[strings.LastIndexByte(url, '/')+1:]
}

// checkLink refuses a value that is neither a name nor a link into the collection.
func (r *reading) checkLink(p place, collection capacity.ReferenceType) {
	if p.Node != nil {
		_, err := linkInto(p, collection)
		r.check(err)
	}
}

var linkedName = regexp.MustCompile(`^[A-Za-z0-9][-\w]{0,62}$`)

// linkInto checks every part of a link, since they go into the URL of a call.
func linkInto(p place, collection capacity.ReferenceType) (link, error) {
	l := parseLink(p.text())
	if !linkedName.MatchString(l.name) ||
		strings.Contains(p.text(), "/") && l.collection != string(collection) ||
		l.project != "" && !projectPattern.MatchString(l.project) ||
		l.location != "" && l.location != "global" && !regionPattern.MatchString(l.location) {
		return l, p.invalid("%.200q must be a name, or a link that ends in %s/NAME", p.text(), collection)
	}
	return l, nil
}

// completeLink gives a link that lacks them its project and location.
func completeLink(p place, collection capacity.ReferenceType, project, scope string) {
	if l := parseLink(p.text()); p.Node != nil && l.project == "" {
		if l.location != "" {
			scope = "regions/" + l.location
		}
		p.Text = "projects/" + project + "/" + scope + "/" + string(collection) + "/" + l.name
	}
}
