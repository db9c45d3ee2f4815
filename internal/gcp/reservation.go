package gcp

import (
	"context"
	"encoding/json"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/berth/berth/internal/capacity"
)

// reservations drives Compute Engine reservations.
type reservations struct{ cloud *Cloud }

func (d reservations) create(ctx context.Context, t capacity.Target, body tree, requestID string) (json.RawMessage, error) {
	reservation := &computepb.Reservation{}
	if err := intoProto(body, reservation); err != nil {
		return nil, err
	}
	reservation.Name = &t.Name
	return d.mutate(ctx, t, verbCreate, func(s *compute.ReservationsClient) (*compute.Operation, error) {
		return s.Insert(ctx, &computepb.InsertReservationRequest{Project: t.Project, Zone: t.Location, ReservationResource: reservation, RequestId: optional(requestID)})
	})
}

func (d reservations) mutate(ctx context.Context, t capacity.Target, v verb, do func(*compute.ReservationsClient) (*compute.Operation, error)) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, v), compute.NewReservationsRESTClient, do)
}

func (d reservations) get(ctx context.Context, t capacity.Target) (json.RawMessage, error) {
	return send(ctx, d.cloud, callAt(t.Place, verbGet), compute.NewReservationsRESTClient, func(s *compute.ReservationsClient) (*computepb.Reservation, error) {
		return s.Get(ctx, &computepb.GetReservationRequest{Project: t.Project, Zone: t.Location, Reservation: t.Name})
	})
}

func (d reservations) list(ctx context.Context, p capacity.Place, pageToken string) (json.RawMessage, error) {
	k := callAt(p, verbList).page(pageToken)
	if p.Location == everywhere {
		return send(ctx, d.cloud, k, compute.NewReservationsRESTClient, func(s *compute.ReservationsClient) (compute.ReservationsScopedListPair, error) {
			return s.AggregatedList(ctx, &computepb.AggregatedListReservationsRequest{Project: p.Project}).Next()
		})
	}
	return send(ctx, d.cloud, k, compute.NewReservationsRESTClient, func(s *compute.ReservationsClient) (*computepb.Reservation, error) {
		return s.List(ctx, &computepb.ListReservationsRequest{Project: p.Project, Zone: p.Location}).Next()
	})
}

func (d reservations) delete(ctx context.Context, t capacity.Target, _ capacity.Observation, requestID string) (json.RawMessage, error) {
	return d.mutate(ctx, t, verbDelete, func(s *compute.ReservationsClient) (*compute.Operation, error) {
		return s.Delete(ctx, &computepb.DeleteReservationRequest{Project: t.Project, Zone: t.Location, Reservation: t.Name, RequestId: optional(requestID)})
	})
}

func (reservations) observe(resource json.RawMessage) (capacity.Observation, error) {
	return observeCompute(resource)
}

// reservation is what can change in one.
type reservation struct {
	SpecificReservation struct{ Count number }
	ShareSettings       shareSettings
}

func (d reservations) update(ctx context.Context, c change) (json.RawMessage, error) {
	wanted, actual, err := states[reservation](c.body, c.seen)
	if err != nil {
		return nil, err
	}
	if c.covers("specificReservation.count") && wanted.SpecificReservation != actual.SpecificReservation {
		resize := &computepb.ReservationsResizeRequest{SpecificSkuCount: new(int64(wanted.SpecificReservation.Count))}
		return d.mutate(ctx, c.Target, verbUpdate, func(s *compute.ReservationsClient) (*compute.Operation, error) {
			return s.Resize(ctx, &computepb.ResizeReservationRequest{
				Project: c.Project, Zone: c.Location, Reservation: c.Name, ReservationsResizeRequestResource: resize, RequestId: optional(c.requestID),
			})
		})
	}
	if !c.covers("shareSettings") {
		return nil, errSettled
	}
	patch, paths, err := d.cloud.reshare(ctx, c.Identity, wanted.ShareSettings, actual.ShareSettings)
	if err != nil {
		return nil, err
	}
	// Google repeats "paths" for each path, and the SDK has room for one.
	k := callAt(c.Place, verbUpdate).with("paths", paths...)
	return send(ctx, d.cloud, k, compute.NewReservationsRESTClient, func(s *compute.ReservationsClient) (*compute.Operation, error) {
		return s.Update(ctx, &computepb.UpdateReservationRequest{
			Project: c.Project, Zone: c.Location, Reservation: c.Name, RequestId: optional(c.requestID),
			ReservationResource: &computepb.Reservation{Name: &c.Name, ShareSettings: patch},
		})
	})
}
