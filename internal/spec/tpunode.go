package spec

import (
	"cmp"
	"net/netip"

	"github.com/berth/berth/internal/capacity"
)

const (
	maxNodeLabels      = 64
	maxNodeDescription = 512
)

var nodeRules = rules{
	settle: func(r *reading, node place) {
		r.settleNode(node)
		_, err := agreedPurchase(nodeClaims(node))
		r.check(err)
	},
	measure: func(m *measuring, node place) error {
		s, err := sliceOf(node)
		if err != nil {
			return err
		}
		as, _ := agreedPurchase(nodeClaims(node))
		return m.add(node, 1, s.footprint(), as)
	},
	render:      renderNode,
	accelerator: nodeAccelerator,
	mutable:     []string{"description", "tags", "labels", "metadata", "networkConfig.enableExternalIps"},
}

// settleNode serves a node alone and a node within a queued resource.
func (r *reading) settleNode(node place) {
	r.settleSlice(node)
	r.settleLabels(node, maxNodeLabels)
	r.checkLength(node.at("description"), maxNodeDescription)
	expandScopes(node.at("serviceAccount.scope"))
	if len(node.each("networkConfigs")) > 1 {
		r.prefer(node, "networkConfigs", "networkConfig")
	} else {
		r.prefer(node, "networkConfig", "networkConfigs")
	}
	if block := node.at("cidrBlock"); block.Node != nil {
		switch prefix, err := netip.ParsePrefix(block.Text); {
		case err == nil && prefix.Bits() == 29:
		case r.described:
			node.Take("cidrBlock")
			r.warn("Ignored %s: Google shows the whole subnet there, and takes only a /29.", block.path)
		default:
			r.fail(block.path, "must be a /29 block, such as 10.40.0.0/29; or remove it, and Google chooses")
		}
	}
	if scheduling := node.at("schedulingConfig"); scheduling.is("spot") && scheduling.is("preemptible") {
		r.prefer(scheduling, "spot", "preemptible")
	}
	for _, disk := range node.each("dataDisks") {
		r.require(disk, "sourceDisk", "name an existing disk")
	}
}

// settleSlice leaves one of acceleratorType and acceleratorConfig, and a runtime.
func (r *reading) settleSlice(node place) {
	s, err := sliceOf(node)
	if err != nil {
		r.check(err)
		return
	}
	typ, config := node.at("acceleratorType"), node.at("acceleratorConfig")
	if typ.Node == nil {
		r.check(s.offered(config.at("topology")))
	} else {
		typ.Text = s.String()
		r.check(s.offered(typ))
	}
	if typ.Node != nil && config.Node != nil {
		other, err := sliceOfConfig(config)
		switch {
		case err != nil || other.String() != s.String():
			r.fail(config.path, "does not describe %s, the acceleratorType; remove one of them", s)
			node.Take("acceleratorConfig")
		case s.family.maxCubed > 0 && s.chips > cube:
			// Only from two cubes up can a size have several topologies.
			node.Take("acceleratorType")
		default:
			node.Take("acceleratorConfig")
		}
	}
	if !node.has("runtimeVersion") {
		node.Put("runtimeVersion", text(s.family.runtime))
		r.warn("Assumed %s for %s, the default for %s.", s.family.runtime, node.at("runtimeVersion").path, s.family.name)
	}
}

// claim is one field's word on how a TPU is bought.
type claim struct {
	purchase
	by place
}

var provisioningModels = map[string]capacity.Tier{
	"STANDARD": capacity.OnDemand, "SPOT": capacity.Spot, "RESERVATION_BOUND": capacity.Reserved, "FLEX_START": capacity.FlexStart,
}

// claims reads the fields that a queued resource and a schedulingConfig have in
// common, and flags, each of which stands for a tier when it is set.
func claims(p place, flags ...flag) []claim {
	var all []claim
	if name := p.TextAt("reservationName"); name != "" {
		all = append(all, claim{purchase{capacity.Reserved, shortName(name)}, p.at("reservationName")})
	}
	for _, f := range flags {
		if p.has(f.path) && p.TextAt(f.path) != "false" {
			all = append(all, claim{purchase{tier: f.tier}, p.at(f.path)})
		}
	}
	if tier, ok := provisioningModels[p.TextAt("provisioningModel")]; ok {
		all = append(all, claim{purchase{tier: tier}, p.at("provisioningModel")})
	}
	return all
}

type flag struct {
	path string
	tier capacity.Tier
}

func nodeClaims(node place) []claim {
	return claims(node.at("schedulingConfig"),
		flag{"spot", capacity.Spot}, flag{"preemptible", capacity.Spot}, flag{"reserved", capacity.Reserved})
}

// agreedPurchase returns what the claims say, and an error if they differ.
func agreedPurchase(all []claim) (purchase, error) {
	if len(all) == 0 {
		return onDemand, nil
	}
	agreed := all[0]
	for _, c := range all[1:] {
		// A standard VM may well draw on a reservation.
		if agreed.tier == capacity.Reserved && c.tier == capacity.OnDemand {
			continue
		}
		if c.tier != agreed.tier {
			return agreed.purchase, c.by.invalid("asks for %s capacity, but %s asks for %s; keep one", c.tier, agreed.by.path, agreed.tier)
		}
		if c.reservation != "" && agreed.reservation != "" && c.reservation != agreed.reservation {
			return agreed.purchase, c.by.invalid("names another reservation than %s; keep one", agreed.by.path)
		}
		agreed.reservation = cmp.Or(agreed.reservation, c.reservation)
	}
	return agreed.purchase, nil
}

// renderNode writes no name, which is a parameter of the call that creates a node.
func renderNode(node place, t capacity.Target, m capacity.Marker) {
	markLabels(node, m)
	for _, disk := range node.each("dataDisks") {
		disk.expand("sourceDisk", "projects/"+t.Project+"/zones/"+t.Location+"/disks/")
	}
}

func nodeAccelerator(node place) string {
	s, err := sliceOf(node)
	if err != nil {
		return ""
	}
	return s.String()
}
