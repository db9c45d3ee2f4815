package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	dataproc "cloud.google.com/go/dataproc/v2/apiv1"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	tpu "google.golang.org/api/tpu/v2"

	"github.com/berth/berth/internal/capacity"
)

// Poll reads an operation. One that failed is an Operation with a Failure; one
// that Google no longer keeps is an error of class Missing.
func (c *Cloud) Poll(ctx context.Context, t capacity.Target, operation string) (capacity.Operation, error) {
	if operation == "" {
		return capacity.Operation{}, failuref(capacity.Missing, "the operation has no name")
	}
	return operationOf(t, verbPoll)(c.getOperation(ctx, t, operation))
}

func (c *Cloud) getOperation(ctx context.Context, t capacity.Target, name string) (json.RawMessage, error) {
	k := callAt(t.Place, verbPoll)
	switch {
	case k.api == tpuAPI:
		return send(ctx, c, k, tpu.NewService, func(s *tpu.Service) (*tpu.Operation, error) {
			return s.Projects.Locations.Operations.Get(name).Do()
		})
	case k.api == dataprocAPI:
		return send(ctx, c, k, dataproc.NewClusterControllerRESTClient, func(s *dataproc.ClusterControllerClient) (*longrunningpb.Operation, error) {
			return s.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: name})
		})
	case t.Kind.Regional():
		return send(ctx, c, k, compute.NewRegionOperationsRESTClient, func(s *compute.RegionOperationsClient) (*computepb.Operation, error) {
			return s.Get(ctx, &computepb.GetRegionOperationRequest{Project: t.Project, Region: t.Location, Operation: name})
		})
	default:
		return send(ctx, c, k, compute.NewZoneOperationsRESTClient, func(s *compute.ZoneOperationsClient) (*computepb.Operation, error) {
			return s.Get(ctx, &computepb.GetZoneOperationRequest{Project: t.Project, Zone: t.Location, Operation: name})
		})
	}
}

// operation is the union of google.longrunning.Operation and Compute's own.
type operation struct {
	Name  string
	Error *rpcError

	Done     bool
	Metadata struct {
		Verb, OperationType text
		Warnings            []text
	}

	Status, OperationType text
	HTTPErrorStatusCode   number
	HTTPErrorMessage      string
	Warnings              []struct{ Message string }
}

// operationOf returns the reader of the answer to a mutation or a poll.
func operationOf(t capacity.Target, v verb) func(json.RawMessage, error) (capacity.Operation, error) {
	return func(answer json.RawMessage, err error) (capacity.Operation, error) {
		if err != nil {
			return capacity.Operation{}, err
		}
		read, err := decode[operation](answer)
		if err != nil {
			return capacity.Operation{}, err
		}
		op := capacity.Operation{Name: read.Name, Done: read.Done || read.Status == "DONE"}
		if op.Name == "" && !op.Done {
			return capacity.Operation{}, unreadable("it names no operation")
		}
		for _, warning := range read.Metadata.Warnings {
			op.Warnings = append(op.Warnings, string(warning))
		}
		for _, warning := range read.Warnings {
			op.Warnings = append(op.Warnings, warning.Message)
		}
		if op.Done {
			op.Failure = read.failure(apiOf(t.Kind), v)
		}
		return op, nil
	}
}

func (o operation) failure(a api, v verb) *capacity.Failure {
	f := fault{api: a}
	if o.Error != nil {
		f = o.Error.fault(a)
	}
	if o.HTTPErrorStatusCode >= http.StatusBadRequest {
		f.code, f.message = codeOfStatus(int(o.HTTPErrorStatusCode)), cmp.Or(f.message, o.HTTPErrorMessage)
	}
	if f.code == 0 && f.message == "" && len(f.reasons) == 0 {
		return nil
	}
	does := strings.ToLower(string(o.Metadata.Verb + o.Metadata.OperationType + o.OperationType))
	f.creating = v == verbCreate || does == "create" || strings.HasSuffix(does, "insert")
	return f.failure()
}
