package spec

import (
	"github.com/berth/berth/internal/capacity"
)

const maxAutoscaledNodes = 100

var nodeGroupRules = rules{
	settle:  settleNodeGroup,
	measure: measureNodeGroup,
	render: func(root place, t capacity.Target, m capacity.Marker) {
		renderCompute(root, t, m)
		completeLink(root.at("nodeTemplate"), capacity.NodeTemplateRef, t.Project, "regions/"+capacity.RegionOf(t.Location))
	},
	accelerator: func(root place) string { return shortName(root.TextAt("nodeTemplate")) },
	mutable:     []string{"size", "autoscalingPolicy"},
}

func settleNodeGroup(r *reading, root place) {
	r.settleDescription(root)
	r.settleSharing(root.at("shareSettings"))
	r.require(root, "nodeTemplate", "name the node template that says how large a node is")
	r.checkLink(root.at("nodeTemplate"), capacity.NodeTemplateRef)

	policy := root.at("autoscalingPolicy")
	least, most := policy.count("minNodes"), policy.count("maxNodes")
	switch {
	case most > maxAutoscaledNodes || autoscaledGroup(root) && most < 1:
		r.fail(policy.at("maxNodes").path, "must be from 1 to %d", maxAutoscaledNodes)
	case autoscaledGroup(root) && least > most:
		r.fail(policy.at("minNodes").path, "must be at most maxNodes, %d", most)
	}
	switch {
	case root.has("size"):
	case r.described:
		// Google leaves out a size of zero.
		root.Put("size", number(0))
	case autoscaledGroup(root):
		root.Put("size", number(least))
		r.warn("Assumed a size of %d to start with, the autoscaler's minNodes.", least)
	default:
		r.fail("size", "is required without autoscaling; give the number of nodes, which may be 0")
	}
	if root.TextAt("maintenancePolicy") == "MIGRATE_WITHIN_NODE_GROUP" && groupCeiling(root) == 1 {
		r.fail("size", "must be 2 or more with MIGRATE_WITHIN_NODE_GROUP, which keeps a node spare")
	}
}

// autoscaledGroup takes a ceiling without a mode as switched on, which is the larger charge.
func autoscaledGroup(root place) bool {
	mode := root.TextAt("autoscalingPolicy.mode")
	return mode != "OFF" && (mode != "" || root.count("autoscalingPolicy.maxNodes") > 0)
}

func groupCeiling(root place) int64 {
	if autoscaledGroup(root) {
		return max(root.count("size"), root.count("autoscalingPolicy.maxNodes"))
	}
	return root.count("size")
}

func measureNodeGroup(m *measuring, root place) error {
	link := root.at("nodeTemplate")
	template, err := m.follow(link, capacity.NodeTemplateRef)
	if err != nil {
		return err
	}
	node, err := templateNode(template)
	if err != nil {
		return inLinked(link, err)
	}
	return m.add(root.at("size"), groupCeiling(root), node, onDemand)
}
