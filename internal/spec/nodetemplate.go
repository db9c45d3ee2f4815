package spec

import (
	"github.com/berth/berth/internal/capacity"
)

var nodeTemplateRules = rules{
	settle: settleNodeTemplate,
	// A template holds nothing. The groups that use it do.
	measure:     func(*measuring, place) error { return nil },
	render:      renderCompute,
	accelerator: func(root place) string { return root.TextAt("nodeType") },
}

func settleNodeTemplate(r *reading, root place) {
	r.settleDescription(root)
	r.exclusive(root, "nodeTypeFlexibility", "nodeType")
	if !root.has("nodeTypeFlexibility") && r.require(root, "nodeType", "give one such as n2-node-80-640, or a nodeTypeFlexibility") {
		_, err := nodeType(root.at("nodeType"))
		r.check(err)
		root.shorten("nodeType")
	}
	_, err := machine{}.with(root.each("accelerators"))
	r.check(err)
}

// flexibleFamilies gives, for a template that asks only for so many vCPUs, the
// oldest family with such a node. Google may choose another of the same size.
var flexibleFamilies = map[int64]string{60: "c2", 80: "n2", 96: "n1", 128: "n2", 160: "m1", 176: "c3", 224: "n2d", 416: "m2"}

// templateNode sizes one node of a template.
func templateNode(template place) (capacity.Footprint, error) {
	if template.has("nodeType") {
		node, err := nodeType(template.at("nodeType"))
		if err != nil {
			return nil, err
		}
		return node.with(template.each("accelerators"))
	}
	vcpus := template.count("nodeTypeFlexibility.cpus")
	if flexibleFamilies[vcpus] == "" {
		return nil, template.at("nodeTypeFlexibility.cpus").invalid("does not say how large a node is; use a template with a nodeType")
	}
	return machine{family: flexibleFamilies[vcpus], vcpus: vcpus}.with(template.each("accelerators"))
}
