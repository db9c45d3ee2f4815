package spec

import (
	"strings"

	"github.com/berth/berth/internal/capacity"
)

const (
	// flexibleFamily stands for whatever family Google chooses for a flexible config.
	flexibleFamily = "flexible"

	mixPath = "instanceFlexibilityPolicy.provisioningModelMix"
)

func measureCluster(m *measuring, root place) error {
	if root.has("virtualClusterConfig") {
		return measurePools(m, root)
	}
	var policy place
	if link := root.at("config.autoscalingConfig.policyUri"); link.Node != nil {
		var err error
		if policy, err = m.follow(link, capacity.AutoscalingPolicyRef); err != nil {
			return err
		}
		if policy.count("workerConfig.maxInstances") < 1 && policy.count("secondaryWorkerConfig.maxInstances") < 1 {
			return link.invalid("%s has no maxInstances, so the size is unknown; give the policy one", shortName(link.Text))
		}
	}
	return measureGroups(m, root.at("config"), policy)
}

// measureGroups counts every group of VMs, at the policy's ceiling if there is a policy.
func measureGroups(m *measuring, config, policy place) error {
	standard := onDemand
	if affinity := config.at("gceClusterConfig.reservationAffinity"); affinity.TextAt("consumeReservationType") == "SPECIFIC_RESERVATION" {
		standard.tier = capacity.Reserved
		if names := affinity.each("values"); len(names) > 0 {
			standard.reservation = shortName(names[0].Text)
		}
	}
	suffix := "Config"
	if flexible(config) {
		suffix = "FlexibleConfig"
	}
	for _, role := range clusterRoles {
		group := config.at(role + suffix)
		count := max(group.count("numInstances"), policy.count(role+"Config.maxInstances"))
		shape, firm := group, count
		if role == "secondaryWorker" {
			firm = standardSecondaries(group, count)
			if !hasMachine(group) && !group.has("coreCount") {
				shape = config.at("worker" + suffix)
			}
		}
		if err := m.addGroup(group, shape, firm, count-firm, standard); err != nil {
			return err
		}
	}
	for _, auxiliary := range config.each("auxiliaryNodeGroups") {
		group := auxiliary.at("nodeGroup.nodeGroupConfig")
		if err := m.addGroup(group, group, group.count("numInstances"), 0, standard); err != nil {
			return err
		}
	}
	return nil
}

// addGroup counts a group's standard and spot VMs, whose machine stands in shape.
func (m *measuring) addGroup(group, shape place, firm, preemptible int64, standard purchase) error {
	if firm+preemptible == 0 {
		return nil
	}
	unit, err := largestVM(shape, group.each("accelerators"))
	if err != nil {
		return err
	}
	if err := m.add(group.at("numInstances"), firm, unit, standard); err != nil {
		return err
	}
	return m.add(group.at("numInstances"), preemptible, unit, spot)
}

// standardSecondaries returns how many of so many secondary workers are not spot.
func standardSecondaries(group place, count int64) int64 {
	if group.TextAt("preemptibility") == "NON_PREEMPTIBLE" {
		return count
	}
	base := min(group.count(mixPath+".standardCapacityBase"), count)
	percent := min(group.count(mixPath+".standardCapacityPercentAboveBase"), 100)
	return base + ((count-base)*percent+99)/100
}

// machineTypes lists every type that a group's VMs may have.
func machineTypes(group place) []place {
	var types []place
	if group.has("machineTypeUri") {
		types = append(types, group.at("machineTypeUri"))
	}
	for _, selection := range group.each("instanceFlexibilityPolicy.instanceSelectionList") {
		types = append(types, selection.each("machineTypes")...)
	}
	return types
}

func hasMachine(group place) bool { return len(machineTypes(group)) > 0 }

// largestVM has the vCPUs of a group's largest machine type, and the most
// accelerators that any of its types has.
func largestVM(shape place, accelerators []place) (capacity.Footprint, error) {
	if cores := shape.count("coreCount"); cores > 0 {
		return machine{family: flexibleFamily, vcpus: cores}.with(nil)
	}
	types := machineTypes(shape)
	if len(types) == 0 {
		missing := shape.at("machineTypeUri")
		if strings.HasSuffix(shape.path, "FlexibleConfig") {
			missing = shape.at("coreCount")
		}
		return nil, missing.invalid("is required to know the size")
	}
	var largest machine
	var unit capacity.Footprint
	for _, typ := range types {
		candidate, err := machineType(typ)
		if err != nil {
			return nil, err
		}
		if candidate.vcpus > largest.vcpus {
			largest = candidate
		}
		candidate.vcpus = 0
		attached, err := candidate.with(accelerators)
		if err != nil {
			return nil, err
		}
		unit = unit.Max(attached)
	}
	return unit.Plus(capacity.Line{Resource: capacity.VCPUs + largest.family, Amount: largest.vcpus}), nil
}
