package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// ErrNoRequest is the answer for a request that does not exist.
var ErrNoRequest = capacity.Errorf(capacity.NotFound, "There is no such request; list the tenant's requests to find its id.")

// record is a request with what the database has of it, so that a commit
// writes only what differs. The version is 0 before it is first stored.
type record struct {
	*capacity.Request
	version  int64
	ask      *capacity.Ask
	status   []byte
	attempts map[int]attemptRow
	waiter   *capacity.Waiter
	holder   *capacity.Holder
}

type attemptRow struct {
	Doc      json.RawMessage
	Digest   string
	Spec     json.RawMessage
	Resource json.RawMessage
	closed   bool
}

// derive works out the queue rows and holds that the request has under the rules.
func (rec *record) derive(rules *Rules) {
	rec.waiter, rec.holder = nil, nil
	if waiter, ok := rec.Waiter(rules.Pools); ok {
		rec.waiter = &waiter
	}
	if holder, ok := rec.Holder(rules.Pools); ok {
		rec.holder = &holder
	}
}

// load returns those of the requests that exist, newest first.
func (r reader) load(ctx context.Context, ids []string) ([]*record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := r.loadRows(ctx, ids)
	if err != nil {
		return nil, err
	}
	records := make([]*record, len(rows))
	for i, row := range rows {
		if records[i], err = decodeRecord(row); err != nil {
			return nil, fmt.Errorf("stored request %s: %w", row.ID, err)
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return strings.Compare(b.ID, a.ID) })
	return records, nil
}

// loadRows reads a single request together with those that others ask for at
// the same time, unless a transaction has begun.
func (r reader) loadRows(ctx context.Context, ids []string) ([]db.LoadRequestsRow, error) {
	if len(ids) > 1 || r.inTransaction() {
		return r.q.LoadRequests(ctx, ids)
	}
	rows, err := r.loading.do(ctx, ids[0])
	if i := slices.IndexFunc(rows, func(row db.LoadRequestsRow) bool { return row.ID == ids[0] }); i >= 0 {
		return rows[i : i+1], err
	}
	return nil, err
}

func (s *Store) loadEach(ctx context.Context, ids []string) ([]db.LoadRequestsRow, error) {
	slices.Sort(ids)
	return s.q.LoadRequests(ctx, slices.Compact(ids))
}

func decodeRecord(row db.LoadRequestsRow) (*record, error) {
	r := &capacity.Request{
		ID: row.ID, Tenant: row.Tenant, Name: row.Name, Kind: capacity.Kind(row.Kind), Project: row.Project,
		CreatedBy: row.CreatedBy, CreatedAt: row.CreatedAt.UTC(),
	}
	err := errors.Join(decode(row.Ask, &r.Ask), decode(row.Doc, &r.Status))
	rec := &record{Request: r, version: row.Version, ask: r.Ask, status: row.Doc, attempts: map[int]attemptRow{}}
	// Four columns for each attempt come as one array, so that only documents are parsed.
	for columns := range slices.Chunk(row.Attempts, 4) {
		stored := attemptRow{Doc: []byte(columns[0]), Digest: columns[1], Resource: []byte(columns[2]), Spec: []byte(columns[3])}
		a := &capacity.Attempt{}
		if len(stored.Spec) > 0 {
			a.Spec = stored.Spec
		}
		err = errors.Join(err, decode(stored.Doc, a))
		if a.Cloud.Digest = stored.Digest; len(stored.Resource) > 0 {
			a.Cloud.Resource = stored.Resource
		}
		stored.closed = !a.IsOpen()
		r.Attempts, rec.attempts[a.Number] = append(r.Attempts, a), stored
	}
	slices.SortFunc(r.Attempts, func(a, b *capacity.Attempt) int { return a.Number - b.Number })
	return rec, err
}

func requestsOf(records []*record) []*capacity.Request {
	requests := make([]*capacity.Request, len(records))
	for i, rec := range records {
		requests[i] = rec.Request
	}
	return requests
}

func first(requests []*capacity.Request, err error) (*capacity.Request, error) {
	if err != nil {
		return nil, err
	}
	if len(requests) == 0 {
		return nil, ErrNoRequest
	}
	return requests[0], nil
}

// Request reads one request, with its latest 100 attempts.
func (r reader) Request(ctx context.Context, id string) (*capacity.Request, error) {
	return first(r.Requests(ctx, []string{id}))
}

// Requests reads those of the requests that exist, newest first.
func (r reader) Requests(ctx context.Context, ids []string) ([]*capacity.Request, error) {
	records, err := r.load(ctx, ids)
	return requestsOf(records), err
}

// NewestByName returns the id of the tenant's newest request of that name.
func (r reader) NewestByName(ctx context.Context, tenant, name string) (string, error) {
	id, err := r.q.NewestByName(ctx, name, tenant)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", ErrNoRequest
	}
	return id, err
}

// Namesakes returns the ids of the unfinished requests of that name, in any tenant.
func (r reader) Namesakes(ctx context.Context, name string) ([]string, error) {
	return r.q.UnfinishedByName(ctx, name)
}

// encode is for Berth's own types, which always marshal.
func encode[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// decode drops the decoder's error, which quotes the document and so could log a
// secret from a spec.
func decode[T any](doc []byte, into *T) error {
	if fastjson.Unmarshal(doc, into) != nil {
		return fmt.Errorf("its document cannot be read as a %T", *into)
	}
	return nil
}
