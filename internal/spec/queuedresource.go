package spec

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// maxSlices is the most nodes that one queued resource may ask for.
const maxSlices = 10_000

var queuedResourceRules = rules{
	settle:  settleQueuedResource,
	measure: measureQueuedResource,
	render: func(root place, t capacity.Target, m capacity.Marker) {
		nameNodes(root, t.Name)
		root.expand("reservationName", t.Parent()+"/reservations/")
		for _, nodeSpec := range root.each("tpu.nodeSpec") {
			nodeSpec.Put("parent", text(t.Parent()))
			renderNode(nodeSpec.ensure("node"), t, m)
		}
	},
	accelerator: func(root place) string {
		if nodeSpecs := root.each("tpu.nodeSpec"); len(nodeSpecs) > 0 {
			return nodeAccelerator(nodeSpecs[0].at("node"))
		}
		return ""
	},
}

func settleQueuedResource(r *reading, root place) {
	r.require(root, "tpu.nodeSpec", "list at least one node with its acceleratorType")
	r.exclusive(root, "spot", "guaranteed")
	r.prefer(root, "spot", "bestEffort")
	r.exclusive(root, "bestEffort", "guaranteed")
	r.prefer(root.at("runDuration"), "maxRunDuration", "terminationTime")
	var total int64
	for _, nodeSpec := range root.each("tpu.nodeSpec") {
		r.settleNode(nodeSpec.ensure("node"))
		r.prefer(nodeSpec, "multisliceParams", "nodeId")
		count := nodeSpec.at("multisliceParams.nodeCount")
		if nodeSpec.has("multisliceParams") && sliceCount(nodeSpec) < 2 {
			r.fail(count.path, "must be 2 or more; for one node, remove multisliceParams")
		}
		if total += sliceCount(nodeSpec); total > maxSlices {
			r.fail(count.path, "comes to more than %d nodes; ask for fewer", maxSlices)
		}
	}
	if len(r.wrong) == 0 && !r.lenient {
		r.check(checkNodeNames(root))
		settleTier(r, root)
	}
}

// settleTier makes sure that Google will sell the tier that Berth charges.
// The tier belongs to the queued resource, whatever its nodes say.
func settleTier(r *reading, root place) {
	all := queueClaims(root)
	stated := len(all) > 0
	for _, nodeSpec := range root.each("tpu.nodeSpec") {
		all = append(all, nodeClaims(nodeSpec.at("node"))...)
	}
	as, err := agreedPurchase(all)
	switch {
	case err != nil:
		r.check(err)
	case as.tier == capacity.Spot && root.has("guaranteed"):
		r.fail(all[0].by.path, "cannot be set together with guaranteed; remove one of them")
	case as.tier == capacity.Spot && !stated:
		root.Put("spot", &tree.Node{Kind: tree.Object})
		r.warn("Added spot: {}, because %s asks for spot capacity.", all[0].by.path)
	}
}

func queueClaims(root place) []claim {
	return claims(root, flag{"spot", capacity.Spot}, flag{"bestEffort", capacity.Spot}, flag{"guaranteed.reserved", capacity.Reserved})
}

func sliceCount(nodeSpec place) int64 { return max(nodeSpec.count("multisliceParams.nodeCount"), 1) }

func measureQueuedResource(m *measuring, root place) error {
	nodeSpecs := root.each("tpu.nodeSpec")
	if len(nodeSpecs) == 0 {
		return root.at("tpu.nodeSpec").invalid("is required to know the size")
	}
	for _, nodeSpec := range nodeSpecs {
		s, err := sliceOf(nodeSpec.at("node"))
		if err != nil {
			return err
		}
		// Reading refuses claims that differ. In Google's own answer the first stands.
		as, _ := agreedPurchase(slices.Concat(queueClaims(root), nodeClaims(nodeSpec.at("node"))))
		if err := m.add(nodeSpec, sliceCount(nodeSpec), s.footprint(), as); err != nil {
			return err
		}
	}
	return nil
}

// nameNodes names the nodes that have no name after the queued resource: NAME,
// or NAME-0, NAME-1 and so on where there are several node specs.
func nameNodes(root place, name string) {
	nodeSpecs := root.each("tpu.nodeSpec")
	for i, nodeSpec := range nodeSpecs {
		derived := name
		if len(nodeSpecs) > 1 {
			derived += "-" + strconv.Itoa(i)
		}
		holder, key := nodeNameField(nodeSpec)
		holder.Put(key, text(cmp.Or(holder.TextAt(key), derived)))
	}
}

func nodeNameField(nodeSpec place) (holder place, key string) {
	if nodeSpec.has("multisliceParams") {
		return nodeSpec.at("multisliceParams"), "nodeIdPrefix"
	}
	return nodeSpec, "nodeId"
}

// checkNodeNames refuses a node's name that Google would, or that two nodes share.
func checkNodeNames(root place) error {
	taken := map[string]bool{}
	for _, nodeSpec := range root.each("tpu.nodeSpec") {
		holder, key := nodeNameField(nodeSpec)
		if !holder.has(key) {
			continue
		}
		for i := range min(sliceCount(nodeSpec), maxSlices) {
			name := holder.TextAt(key)
			if key == "nodeIdPrefix" {
				name += "-" + strconv.FormatInt(i, 10)
			}
			if problem := nameProblem(name, maxName); problem != "" {
				return holder.at(key).invalid("%s", problem)
			}
			if taken[name] {
				return holder.at(key).invalid("%q would name two nodes; give each its own nodeId", name)
			}
			taken[name] = true
		}
	}
	return nil
}
