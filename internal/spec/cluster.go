package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
)

const (
	maxClusterLabels      = 32
	defaultWorkers        = 2
	defaultClusterMachine = "n2-standard-4"
)

var clusterRules = rules{
	settle:      settleCluster,
	measure:     measureCluster,
	render:      renderCluster,
	accelerator: clusterAccelerator,
	mutable: []string{
		"labels", "config.workerConfig.numInstances", "config.secondaryWorkerConfig.numInstances", "config.autoscalingConfig.policyUri",
	},
}

func settleCluster(r *reading, root place) {
	r.settleLabels(root, maxClusterLabels)
	r.prefer(root, "virtualClusterConfig", "config")
	if root.has("virtualClusterConfig") {
		r.settleVirtualCluster(root.at(kubernetesPath))
		return
	}
	config := root.ensure("config")
	r.settleCompute(config.at("gceClusterConfig"))
	r.settleLifecycle(config.at("lifecycleConfig"))
	r.checkLink(config.at("autoscalingConfig.policyUri"), capacity.AutoscalingPolicyRef)
	for _, action := range config.each("initializationActions") {
		r.require(action, "executableFile", "give the gs:// address of the script")
	}
	if flexible(config) {
		r.settleFlexibleGroups(config)
	} else {
		r.settleGroups(config)
	}
	for _, auxiliary := range config.each("auxiliaryNodeGroups") {
		if r.described {
			auxiliary.Take("nodeGroup.name") // It holds the name of the cluster that was described.
		}
		group := auxiliary.ensure("nodeGroup.nodeGroupConfig")
		r.defaultMachine(group)
		if group.count("numInstances") < 1 {
			r.fail(group.at("numInstances").path, "is required to know the size; give 1 or more")
		}
	}
	// Sizing the cluster finds the machine types and accelerators that are wrong.
	if len(r.wrong) == 0 && !r.lenient {
		r.check(measureGroups(&measuring{}, config, place{}))
	}
}

func (r *reading) settleCompute(compute place) {
	r.prefer(compute, "subnetworkUri", "networkUri")
	expandScopes(compute.at("serviceAccountScopes"))
	if zone := compute.at("zoneUri"); zone.Node != nil {
		if l := parseLink(zone.Text); zonePattern.MatchString(l.name) {
			r.locate(link{project: l.project, location: capacity.RegionOf(l.name)}, zone.path)
		} else {
			r.fail(zone.path, "%.80q is not a zone; write one such as us-central1-a, or remove it and Google chooses", l.name)
		}
	}
	if affinity := compute.at("reservationAffinity"); affinity.TextAt("consumeReservationType") == "SPECIFIC_RESERVATION" {
		r.require(affinity, "values", "name the reservation")
	}
}

func (r *reading) settleLifecycle(lifecycle place) {
	const longest = 14 * 24 * time.Hour
	r.prefer(lifecycle, "autoDeleteTtl", "autoDeleteTime")
	r.prefer(lifecycle, "autoStopTtl", "autoStopTime")
	for _, ttl := range []struct {
		name     string
		shortest time.Duration
	}{{"autoDeleteTtl", 10 * time.Minute}, {"autoStopTtl", 10 * time.Minute}, {"idleDeleteTtl", 5 * time.Minute}, {"idleStopTtl", 5 * time.Minute}} {
		if d, err := time.ParseDuration(lifecycle.TextAt(ttl.name)); err == nil && (d < ttl.shortest || d > longest) {
			r.fail(lifecycle.at(ttl.name).path, "must be from %s to 14d", capacity.FormatDuration(ttl.shortest))
		}
	}
}

// settleGroups writes down the counts and machine types that Google would
// choose, since its choices move and the charge must not.
func (r *reading) settleGroups(config place) {
	master := config.ensure("masterConfig")
	r.defaultCount(master, 1)
	r.defaultMachine(master)
	if count := master.count("numInstances"); count != 1 && count != 3 {
		r.fail(master.at("numInstances").path, "must be 1, or 3 for high availability")
	}

	typ, workers := config.TextAt("clusterType"), config.at("workerConfig.numInstances")
	count := config.count("workerConfig.numInstances")
	allowZero := place{Node: config.At("softwareConfig.properties").Member("dataproc:dataproc.allow.zero.workers")}
	switch {
	case typ == "SINGLE_NODE" || typ == "ZERO_SCALE":
		if count > 0 {
			r.fail(workers.path, "must be 0 in a %s cluster, which has no primary workers", typ)
		}
		if typ == "ZERO_SCALE" && !hasMachine(config.at("workerConfig")) {
			r.defaultMachine(config.ensure("secondaryWorkerConfig"))
		}
	case count == 0 && strings.EqualFold(allowZero.text(), "true") && typ != "STANDARD":
	case count == 1:
		r.fail(workers.path, "must be 2 or more; for a single machine, set config.clusterType to SINGLE_NODE and have no workers")
	default:
		r.defaultCount(config.ensure("workerConfig"), defaultWorkers)
		r.defaultMachine(config.at("workerConfig"))
	}
	if secondary := config.at("secondaryWorkerConfig"); secondary.count("numInstances") > 0 && !hasMachine(config.at("workerConfig")) {
		r.defaultMachine(secondary)
	}
	if mix := config.at("secondaryWorkerConfig." + mixPath); mix.count("standardCapacityPercentAboveBase") > 100 {
		r.fail(mix.at("standardCapacityPercentAboveBase").path, "must be from 0 to 100")
	}
}

// defaultCount fills in a count that is absent or zero, which Google reads alike.
func (r *reading) defaultCount(group place, count int64) {
	if group.count("numInstances") == 0 {
		group.Put("numInstances", number(count))
		r.warn("Assumed %d for %s, as Google does when it is absent or 0.", count, group.at("numInstances").path)
	}
}

func (r *reading) defaultMachine(group place) {
	if hasMachine(group) {
		return
	}
	name := defaultClusterMachine
	if group.has("accelerators") {
		name = "n1-standard-4" // GPUs attach to no other family.
	} else if strings.HasPrefix(group.TextAt("diskConfig.bootDiskType"), "hyperdisk") {
		name = "n4-standard-4" // N2 cannot boot from a Hyperdisk.
	}
	group.Put("machineTypeUri", text(name))
	r.warn("Assumed %s for %s.", name, group.at("machineTypeUri").path)
}

var clusterRoles = []string{"master", "worker", "secondaryWorker"}

// flexible reports whether the cluster asks for cores rather than machine types.
func flexible(config place) bool {
	return slices.ContainsFunc(clusterRoles, func(role string) bool { return config.has(role + "FlexibleConfig") })
}

func (r *reading) settleFlexibleGroups(config place) {
	r.require(config, "masterFlexibleConfig", "a cluster with one flexible config needs it for the master too")
	for _, role := range clusterRoles {
		group, standard := config.at(role+"FlexibleConfig"), config.at(role+"Config")
		if standard.Node != nil && r.described {
			config.Take(role + "Config")
		} else if standard.Node != nil {
			r.fail(standard.path, "cannot be mixed with flexible configs; write %sFlexibleConfig", role)
		}
		if group.Node == nil {
			continue
		}
		switch role {
		case "master":
			r.defaultCount(group, 1)
		case "worker":
			r.defaultCount(group, defaultWorkers)
		}
	}
}

func renderCluster(root place, t capacity.Target, m capacity.Marker) {
	root.Put("clusterName", text(t.Name))
	root.Put("projectId", text(t.Project))
	markLabels(root, m)
	completeLink(root.at("config.autoscalingConfig.policyUri"), capacity.AutoscalingPolicyRef, t.Project, "locations/"+t.Location)
	gke := root.at(kubernetesPath + ".gkeClusterConfig")
	gke.expand("gkeClusterTarget", "projects/"+t.Project+"/locations/"+t.Location+"/clusters/")
	for _, pool := range gke.each("nodePoolTarget") {
		pool.expand("nodePool", gke.TextAt("gkeClusterTarget")+"/nodePools/")
	}
}

// clusterAccelerator is the workers' machine type, or else the master's.
func clusterAccelerator(root place) string {
	types := slices.Concat(machineTypes(root.at("config.workerConfig")), machineTypes(root.at("config.masterConfig")))
	for _, pool := range root.each(poolsPath) {
		types = append(types, pool.at("nodePoolConfig.config.machineType"))
	}
	if len(types) == 0 {
		return flexibleFamily
	}
	return shortName(types[0].text())
}
