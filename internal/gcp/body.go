package gcp

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/capacity"
)

// readBody parses a rendered spec and takes out "timeouts", which is Berth's own.
func readBody(body json.RawMessage) (tree, error) {
	t, err := decodeTree(body)
	if err != nil {
		return nil, failuref(capacity.Refused, "the spec is not a JSON object")
	}
	delete(t, "timeouts")
	return t, nil
}

// take removes one of Berth's own keys from a body and returns its value.
func take[T any](body tree, key string) (T, error) {
	value, err := decode[map[string]T](encodeTree(tree{key: body[key]}))
	delete(body, key)
	if err != nil {
		return value[key], failuref(capacity.Refused, "the spec's field %s has the wrong type", key)
	}
	return value[key], nil
}

// intoProto fills a message of the Compute or Dataproc SDK.
func intoProto(body tree, message proto.Message) error {
	if err := protojson.Unmarshal(encodeTree(body), message); err != nil {
		return unsendable(err)
	}
	return nil
}

// intoStruct fills a struct of the TPU SDK, so that it sends zero values too.
func intoStruct[T any](body tree) (*T, error) {
	decoder := json.NewDecoder(bytes.NewReader(encodeTree(body)))
	decoder.DisallowUnknownFields()
	value := new(T)
	if err := decoder.Decode(value); err != nil {
		return nil, unsendable(err)
	}
	forceSend(reflect.ValueOf(value), body)
	return value, nil
}

// forceSend names in ForceSendFields, at every level, the zero fields that the
// JSON has.
func forceSend(value reflect.Value, given any) {
	value = reflect.Indirect(value)
	switch given := given.(type) {
	case []any:
		for i := 0; value.Kind() == reflect.Slice && i < min(value.Len(), len(given)); i++ {
			forceSend(value.Index(i), given[i])
		}
	case tree:
		if value.Kind() != reflect.Struct {
			return
		}
		var forced []string
		for i := range value.NumField() {
			field := value.Type().Field(i)
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if member := given[name]; member != nil {
				forced = append(forced, field.Name)
				forceSend(value.Field(i), member)
			}
		}
		if list := value.FieldByName("ForceSendFields"); list.IsValid() {
			list.Set(reflect.ValueOf(forced))
		}
	}
}

var fieldInError = regexp.MustCompile(`field "?([\w.]+)`)

// unsendable names the field and drops the rest of a decoder's error, which
// can quote a secret from the spec.
func unsendable(err error) error {
	if match := fieldInError.FindStringSubmatch(err.Error()); match != nil {
		return failuref(capacity.Refused, "Google's SDK cannot send the spec's field %s as it is written", match[1])
	}
	return failuref(capacity.Refused, "Google's SDK cannot send one of the spec's values as it is written")
}

// child returns the object at a path, or nil.
func child(t tree, path ...string) tree {
	for _, key := range path {
		t, _ = t[key].(tree)
	}
	return t
}

// states reads what a change wants and what Google shows into one type.
func states[T any](body tree, seen capacity.Observation) (wanted, actual T, err error) {
	if wanted, err = decode[T](encodeTree(body)); err != nil {
		return wanted, actual, failuref(capacity.Refused, "a field of the spec has the wrong type")
	}
	actual, err = decode[T](seen.Resource)
	return wanted, actual, err
}
