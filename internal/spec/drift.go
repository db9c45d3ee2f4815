package spec

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// hidden stands for a value of metadata or properties, where people keep secrets.
const hidden = "(hidden)"

// Drift lists the fields that the body sets and that Google's answer shows
// otherwise, allowing for the ways in which Google rewrites what it is sent.
func Drift(kind capacity.Kind, body, resource json.RawMessage) []capacity.Drift {
	k, wanted, err := openKind(kind, body)
	if err != nil {
		return nil
	}
	actual, err := open(resource)
	if err != nil {
		return nil
	}
	root := messages[string(kind)]
	actual.Node = (&reading{kind: kind, lenient: true}).object(actual.Node, root, "")
	if description := actual.At("description"); description != nil && kind != capacity.TPUNode {
		description.Text, _ = capacity.MarkerInDescription(description.Text)
	}
	dropSelfChanging(wanted, actual)
	d := drifting{rules: k}
	d.object(wanted.Node, actual.Node, root, "")
	return d.found
}

// dropSelfChanging takes the sizes that Google may change by itself out of the comparison.
func dropSelfChanging(wanted, actual place) {
	if autoscaledGroup(wanted) {
		wanted.Take("size")
	}
	if wanted.has("config.autoscalingConfig.policyUri") {
		for _, role := range clusterRoles[1:] {
			wanted.Take("config." + role + "Config.numInstances")
			wanted.Take("config." + role + "FlexibleConfig.numInstances")
		}
	}
	const workers = "config.workerConfig.numInstances"
	if least := wanted.count("config.workerConfig.minNumInstances"); least > 0 &&
		actual.count(workers) >= least && actual.count(workers) < wanted.count(workers) {
		wanted.Take(workers)
	}
}

type drifting struct {
	rules
	found []capacity.Drift
}

func (d *drifting) report(path, wanted, actual string) {
	d.found = append(d.found, capacity.Drift{Field: path, Wanted: wanted, Actual: actual})
}

func (d *drifting) object(wanted, actual *tree.Node, m *message, path string) {
	for _, want := range wanted.Items() {
		f := m.find(want.Key)
		if f == nil {
			continue
		}
		got, at := actual.Member(want.Key), tree.Join(path, want.Key)
		switch {
		case f.message != nil && f.shape == single:
			d.object(want, got, f.message, at)
		case got == nil && d.mutableField(at) == "":
			// What cannot change is absent only because Google does not show it.
		case f.name == "projectMap":
			d.projects(want, got, at)
		case f.shape == userMap:
			d.entries(want, got, at, f.name == "metadata" || f.name == "properties")
		case f.message != nil:
			for i, item := range want.Children[:min(len(want.Children), len(got.Items()))] {
				d.object(item, got.Children[i], f.message, tree.Index(at, i))
			}
		case f.shape == list:
			d.list(want, got, f, at)
		case !rewrites(f, want.Text, valueOf(f, got)):
			d.report(at, want.Text, valueOf(f, got))
		}
	}
}

// entries ignores the keys that Google or anyone else has added.
func (d *drifting) entries(wanted, actual *tree.Node, path string, secret bool) {
	for _, want := range wanted.Children {
		got := place{Node: actual.Member(want.Key)}
		switch at := tree.Join(path, want.Key); {
		case got.text() == want.Text && (got.Node != nil || secret):
		case want.Key == "ssh-keys" && strings.Contains(got.text(), want.Text): // gcloud adds a key for each person who logs in.
		case secret && got.Node != nil:
			d.report(at, hidden, "(hidden, and different)")
		case secret:
			d.report(at, hidden, "")
		default:
			d.report(at, want.Text, got.text())
		}
	}
}

// list ignores order, and what Google adds to a list that cannot be changed.
func (d *drifting) list(wanted, actual *tree.Node, f *field, path string) {
	want, got := texts(wanted), texts(actual)
	lacking := func(have, need []string) bool {
		return slices.ContainsFunc(need, func(item string) bool {
			return !slices.ContainsFunc(have, func(other string) bool { return rewrites(f, item, other) })
		})
	}
	if lacking(got, want) || d.mutableField(path) != "" && lacking(want, got) {
		d.report(path, strings.Join(want, ", "), strings.Join(got, ", "))
	}
}

// projects lets a number stand for any id, since Google answers with numbers.
func (d *drifting) projects(wanted, actual *tree.Node, path string) {
	keys := func(n *tree.Node) (all []string) {
		for _, member := range n.Items() {
			all = append(all, member.Key)
		}
		return all
	}
	want, got := keys(wanted), keys(actual)
	stranger := slices.ContainsFunc(got, func(key string) bool {
		return !slices.Contains(want, key) && (!isNumber(key) || !slices.ContainsFunc(want, func(id string) bool { return !isNumber(id) }))
	})
	if stranger || len(want) != len(got) {
		d.report(path, strings.Join(want, ", "), strings.Join(got, ", "))
	}
}

func texts(n *tree.Node) []string {
	all := make([]string, len(n.Items()))
	for i, item := range n.Items() {
		all[i] = item.Text
	}
	return all
}

// rewrites reports whether Google may show actual for a field that was sent as wanted.
func rewrites(f *field, wanted, actual string) bool {
	switch f.name {
	case "description":
		return wanted == actual
	case "cidrBlock", "imageUri", "sourceImage", "autoDeleteTtl", "autoStopTtl":
		// A block is shown as its subnet, a family as one of its images, and a
		// time to live may be shown as what is left of it.
		return true
	case "imageVersion":
		// 2.2-debian12 becomes 2.2.84-debian12, and "preview" any version.
		version, system, _ := strings.Cut(wanted, "-")
		fullVersion, fullSystem, _ := strings.Cut(actual, "-")
		return version == "preview" || strings.HasPrefix(fullVersion+".", version+".") && strings.HasPrefix(fullSystem, system)
	case "email", "serviceAccount":
		if wanted == "default" {
			return true
		}
	case "minCpuPlatform":
		if strings.EqualFold(wanted, "automatic") {
			return true
		}
	}
	// Links gain a host, and their project may turn into its number.
	return strings.EqualFold(shortName(wanted), shortName(actual))
}
