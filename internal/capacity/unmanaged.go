package capacity

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Scan is what Berth knows of one kind in one project, apart from its own requests.
type Scan struct {
	Project   string            `json:"-"`
	Kind      Kind              `json:"-"`
	Resources []ScannedResource `json:"resources,omitempty"`
	// Listed is set once Google has listed the whole project.
	Listed bool `json:"listed,omitempty"`
	// Problem says why the latest scan is incomplete. Resources then includes what earlier scans saw.
	Problem string `json:"problem,omitempty"`
}

// ScannedResource is a resource that Berth does not manage, or once did not, or a managed one that consumes a reservation.
type ScannedResource struct {
	Location string `json:"location"`
	Cluster  string `json:"cluster,omitempty"`
	Name     string `json:"name"`
	UID      string `json:"uid,omitempty"`
	// Footprint is empty if the size is not known, or if the resource holds nothing now.
	Footprint Footprint `json:"footprint,omitempty"`
	// ByZone divides the footprint of a resource that spans zones.
	ByZone  map[string]Footprint `json:"byZone,omitempty"`
	Spawned []Child              `json:"spawned,omitempty"`
	Managed bool                 `json:"managed,omitempty"`
	// SizedByGroups is set if a node pool's footprint comes from its instance groups, and not from its initial size.
	SizedByGroups bool `json:"sizedByGroups,omitempty"`
	// Announced is set once an event has named the resource.
	Announced bool `json:"announced,omitempty"`
}

// TargetOf returns the target of one of the scan's resources, without an identity.
func (s Scan) TargetOf(r ScannedResource) Target {
	return ListScope{Kind: s.Kind, Project: s.Project}.At(r.Location, r.Cluster, r.Name)
}

// lines yields each line of the footprint with the location in which it counts.
func (r ScannedResource) lines() iter.Seq2[string, Line] {
	byZone := r.ByZone
	if byZone == nil {
		byZone = map[string]Footprint{r.Location: r.Footprint}
	}
	return func(yield func(string, Line) bool) {
		for location, footprint := range byZone {
			for _, line := range footprint {
				if !yield(location, line) {
					return
				}
			}
		}
	}
}

// Child is a resource that Google makes for another one in the same project, of the kind that Traits.Spawns names.
type Child struct {
	Location string `json:"location"`
	// Name is a glob for reservations that Google has yet to name.
	Name string `json:"name"`
}

// Matches reports whether the child is the resource with that location and name.
func (c Child) Matches(location, name string) bool {
	return c.Location == location && c.Name != "" && MatchGlob(c.Name, name)
}

// IsReservation reports whether the kind's resources are those that Line.Reservation names.
func (k Kind) IsReservation() bool { return k.Traits().Collection == "reservations" }

// MayCount reports whether a resource of that kind and project can count against the pool.
func (p *Pool) MayCount(kind Kind, project string) bool {
	return p.CoversProject(project) && kind.MayHold(p.Resource)
}

// reservationKey has no project, because a reservation can be shared, and no zone, because a cluster has only a region.
type reservationKey struct{ region, name, resource string }

// reservationUse is how much of one pool a reservation and its consumers take.
type reservationUse struct{ size, byManaged, byUnmanaged int64 }

// UnmanagedUse returns how much of the pool the scanned resources take beyond what Berth's requests hold. managed has the
// resources of the open attempts, which may be newer than the scans. A reservation and the resources that name it count once.
// What draws on a commitment counts only in the one of all pools that is kept for it.
func (p *Pool) UnmanagedUse(all Pools, scans []Scan, managed map[ResourceKey]bool) (total int64) {
	uses := map[reservationKey]reservationUse{}
	for _, scan := range scans {
		for _, r := range scan.Resources {
			held, reservation := managed[scan.TargetOf(r).Key()], r.Name
			if r.Managed && !held {
				continue
			}
			if scan.Kind.Commits() && len(r.Spawned) > 0 {
				reservation = r.Spawned[0].Name
			}
			for location, line := range r.lines() {
				if !p.Matches(line, scan.Project, location) || !p.Kept() && all.Keeping(line, scan.Project, location) != nil {
					continue
				}
				key := reservationKey{RegionOf(location), cmp.Or(line.Reservation, reservation), line.Resource}
				use := uses[key]
				switch {
				case held && line.Reservation != "":
					use.byManaged += line.Amount
				case held:
				case line.Reservation != "":
					use.byUnmanaged += line.Amount
				case scan.Kind.IsReservation() || scan.Kind.Commits():
					use.size += line.Amount
				default:
					total += line.Amount
				}
				uses[key] = use
			}
		}
	}
	for key, use := range uses {
		if use.size > 0 || use.byUnmanaged > 0 && !p.holdsReservation(key, managed) {
			total += max(use.size-use.byManaged, use.byUnmanaged)
		}
	}
	return total
}

// holdsReservation reports whether one of Berth's requests holds the reservation in this pool.
func (p *Pool) holdsReservation(key reservationKey, managed map[ResourceKey]bool) bool {
	for r := range managed {
		if r.Name == key.name && RegionOf(r.Location) == key.region && r.Kind.IsReservation() &&
			p.Matches(Line{Resource: key.resource, Tier: OnDemand}, r.Project, r.Location) {
			return true
		}
	}
	return false
}

// WithoutDoubles returns the scans without the resources whose machines another resource counts. Kinds are scanned at different
// times, so both can be on record. A node pool or a cluster counts in place of its instance groups. A future reservation gives
// way to its reservations, because those are what other resources name.
func WithoutDoubles(scans []Scan, managed map[ResourceKey]bool) []Scan {
	doubles, sized := map[ResourceKey]bool{}, map[ResourceKey]bool{}
	maps.Copy(sized, managed)
	for _, scan := range scans {
		for _, r := range scan.Resources {
			if len(r.Footprint) > 0 && !r.Managed {
				sized[scan.TargetOf(r).Key()] = true
			}
		}
	}
	for _, scan := range scans {
		children := ListScope{Kind: scan.Kind.Traits().Spawns, Project: scan.Project}
		for _, r := range scan.Resources {
			for _, child := range r.Spawned {
				if !scan.Kind.Commits() {
					doubles[children.At(child.Location, "", child.Name).Key()] = true
					continue
				}
				for key := range sized {
					if key.Kind == children.Kind && key.Project == scan.Project && child.Matches(key.Location, key.Name) {
						doubles[scan.TargetOf(r).Key()] = true
					}
				}
			}
		}
	}
	scans = slices.Clone(scans)
	for i, scan := range scans {
		scans[i].Resources = slices.DeleteFunc(slices.Clone(scan.Resources), func(r ScannedResource) bool {
			return doubles[scan.TargetOf(r).Key()]
		})
	}
	return scans
}
