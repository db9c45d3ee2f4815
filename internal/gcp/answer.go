package gcp

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/berth/berth/internal/capacity"
)

// object is a JSON object whose members are left unread.
type object map[string]json.RawMessage

// tree is a JSON object read to its leaves, for what must keep fields that
// Berth does not know.
type tree = map[string]any

func decode[T any](answer json.RawMessage) (T, error) {
	var value T
	if fastjson.Unmarshal(answer, &value) != nil {
		return value, misshapen()
	}
	return value, nil
}

// misshapen stands for a decoder's error, which quotes the answer and so could
// carry a token, or a secret from a spec, into logs and webhooks.
func misshapen() *capacity.Failure { return unreadable("it is not JSON of the expected shape") }

func decodeTree(data json.RawMessage) (tree, error) {
	var t tree
	if _, err := fastjson.Parse(data, &t, fastjson.UseNumber); err != nil || t == nil {
		return nil, unreadable("it is not a JSON object")
	}
	return t, nil
}

// encodeTree sorts keys, so equal trees give equal bytes.
func encodeTree(t tree) json.RawMessage {
	data, _ := fastjson.Marshal(t) // What was decoded can be encoded.
	return data
}

func digest(canonical json.RawMessage) string {
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:16])
}

// record adds the resource and its digest to an observation. An answer that
// names no resource is not taken for a resource without a marker.
func record(o capacity.Observation, resource json.RawMessage) (capacity.Observation, error) {
	t, err := decodeTree(resource)
	if err != nil {
		return capacity.Observation{}, err
	}
	if o.Name == "" {
		return capacity.Observation{}, unreadable("it names no resource")
	}
	o.Resource = encodeTree(t)
	o.Digest = digest(o.Resource)
	return o, nil
}

// phases maps a kind's states. A state that is not in it is busy.
type phases map[text]capacity.Phase

func (p phases) of(state text) capacity.Phase {
	if phase, known := p[state]; known {
		return phase
	}
	return capacity.PhaseBusy
}

// text is a string, or the digits of a number: ids and enums come as both.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var s string
	if fastjson.Unmarshal(data, &s) != nil {
		s = string(data)
	}
	*t = text(s)
	return nil
}

// number is an integer, quoted or not. Anything else reads as 0.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	value, _ := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	*n = number(value)
	return nil
}

// instant is an RFC 3339 time. Anything else reads as the zero time.
type instant struct{ time.Time }

func (i *instant) UnmarshalJSON(data []byte) error {
	parsed, _ := time.Parse(time.RFC3339, strings.Trim(string(data), `"`))
	i.Time = parsed.UTC()
	return nil
}

// id spells a creation time as an incarnation, for a resource without an id.
func (i instant) id() string {
	if i.IsZero() {
		return ""
	}
	return i.Format(time.RFC3339Nano)
}

// plus is the zero time unless both the instant and the span are set.
func (i instant) plus(s span) time.Time {
	if i.IsZero() || s <= 0 {
		return time.Time{}
	}
	return i.Add(time.Duration(s))
}

// span is a duration, as "600s" or as Compute's {"seconds": "600"}.
type span time.Duration

func (s *span) UnmarshalJSON(data []byte) error {
	var parts struct{ Seconds, Nanos number }
	if json.Unmarshal(data, &parts) == nil {
		*s = span(time.Duration(parts.Seconds)*time.Second + time.Duration(parts.Nanos))
		return nil
	}
	parsed, _ := time.ParseDuration(strings.Trim(string(data), `"`))
	*s = span(parsed)
	return nil
}

// shortName is the last segment of a name or URL.
func shortName(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// locationIn returns the zone in a name such as projects/P/locations/Z/nodes/N.
func locationIn(name string) string {
	if segments := strings.Split(name, "/"); len(segments) > 3 {
		return segments[3]
	}
	return ""
}
