package sim

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type valueType int

const (
	anyValue valueType = iota
	stringValue
	boolValue
	int32Value
	int64Value
	floatValue
	messageValue
	listValue
	mapValue
)

// schema is the shape of a JSON value, read from the types of Google's SDKs.
type schema struct {
	typ      valueType
	fields   map[string]*schema
	elem     *schema
	enum     protoreflect.EnumValueDescriptors
	keepZero bool // the server echoes false, 0 and ""
}

// discoverySchema reads a discovery struct. Those know every field but no enum
// numbers, which come from the matching protocol buffer if there is one.
func discoverySchema[T any](m proto.Message) func() *schema {
	return sync.OnceValue(func() *schema {
		var md protoreflect.MessageDescriptor
		if m != nil {
			md = m.ProtoReflect().Descriptor()
		}
		return fromType(reflect.TypeFor[T](), md)
	})
}

func fromType(t reflect.Type, md protoreflect.MessageDescriptor) *schema {
	if t.Name() == "RawMessage" {
		return &schema{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return fromType(t.Elem(), md)
	case reflect.Slice:
		return &schema{typ: listValue, elem: fromType(t.Elem(), md)}
	case reflect.Map:
		return &schema{typ: mapValue, elem: fromType(t.Elem(), nil)}
	case reflect.String:
		return &schema{typ: stringValue}
	case reflect.Bool:
		return &schema{typ: boolValue}
	case reflect.Int64:
		return &schema{typ: int32Value}
	case reflect.Float64:
		return &schema{typ: floatValue}
	case reflect.Struct:
		return fromStruct(t, md)
	default:
		return &schema{}
	}
}

func fromStruct(t reflect.Type, md protoreflect.MessageDescriptor) *schema {
	sc := &schema{typ: messageValue, fields: map[string]*schema{}}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		field := fromType(f.Type, nil)
		if md != nil {
			if fd := md.Fields().ByJSONName(name); fd != nil {
				field = fromType(f.Type, fd.Message())
				field.keepZero = fd.HasPresence()
				if fd.Enum() != nil && fd.IsList() {
					field.elem.enum = fd.Enum().Values()
				} else if fd.Enum() != nil {
					field.enum = fd.Enum().Values()
				}
			}
		}
		if strings.HasSuffix(options, "string") {
			field.typ = int64Value
		}
		sc.fields[name] = field
	}
	return sc
}

// computeSchema reads one of Compute's messages, whose enums are plain strings.
func computeSchema(m proto.Message) func() *schema {
	return sync.OnceValue(func() *schema {
		return fromMessage(m.ProtoReflect().Descriptor(), map[protoreflect.FullName]*schema{})
	})
}

func fromMessage(md protoreflect.MessageDescriptor, seen map[protoreflect.FullName]*schema) *schema {
	if sc := seen[md.FullName()]; sc != nil {
		return sc
	}
	sc := &schema{typ: messageValue, fields: map[string]*schema{}}
	seen[md.FullName()] = sc
	for i := range md.Fields().Len() {
		fd := md.Fields().Get(i)
		switch {
		case fd.IsMap():
			sc.fields[fd.JSONName()] = &schema{typ: mapValue, elem: fromField(fd.MapValue(), seen)}
		case fd.IsList():
			sc.fields[fd.JSONName()] = &schema{typ: listValue, elem: fromField(fd, seen)}
		default:
			sc.fields[fd.JSONName()] = fromField(fd, seen)
		}
	}
	return sc
}

func fromField(fd protoreflect.FieldDescriptor, seen map[protoreflect.FullName]*schema) *schema {
	if fd.Message() != nil {
		return fromMessage(fd.Message(), seen)
	}
	return &schema{keepZero: true, typ: map[protoreflect.Kind]valueType{
		protoreflect.StringKind: stringValue, protoreflect.BoolKind: boolValue,
		protoreflect.Int32Kind: int32Value, protoreflect.Uint32Kind: int32Value,
		protoreflect.Int64Kind: int64Value, protoreflect.Uint64Kind: int64Value,
		protoreflect.FloatKind: floatValue, protoreflect.DoubleKind: floatValue,
	}[fd.Kind()]}
}

// parse reads a request body into the form in which Google would echo it.
func (sc *schema) parse(body []byte) (doc, *Error) {
	if len(body) == 0 {
		return doc{}, nil
	}
	var d doc
	if err := json.Unmarshal(body, &d); err != nil {
		return nil, invalid("Invalid JSON payload received. %v", err)
	}
	return sc.readMessage(d, "")
}

func (sc *schema) readMessage(d doc, path string) (doc, *Error) {
	out := make(doc, len(d))
	for _, key := range slices.Sorted(maps.Keys(d)) {
		name := key
		if sc.fields[name] == nil {
			name = camelCase(key)
		}
		field := sc.fields[name]
		if field == nil {
			return nil, invalid("Invalid JSON payload received. Unknown name %q at '%s': Cannot find field.", key, path)
		}
		if d[key] == nil {
			continue
		}
		v, err := field.read(d[key], strings.TrimPrefix(path+"."+name, "."))
		if err != nil {
			return nil, err
		}
		if !field.omits(v) {
			out[name] = v
		}
	}
	return out, nil
}

func (sc *schema) read(v any, path string) (any, *Error) {
	var err *Error
	switch v := v.(type) {
	case doc:
		if sc.typ == messageValue {
			return sc.readMessage(v, path)
		}
		if sc.typ == mapValue {
			for _, key := range slices.Sorted(maps.Keys(v)) {
				if v[key], err = sc.elem.read(v[key], path); err != nil {
					return nil, err
				}
			}
			return v, nil
		}
	case []any:
		if sc.typ == listValue {
			for i := range v {
				if v[i], err = sc.elem.read(v[i], path); err != nil {
					return nil, err
				}
			}
			return v, nil
		}
	}
	if sc.typ == listValue { // Google takes one item for a list.
		return sc.read([]any{v}, path)
	}
	if out, ok := sc.scalar(v); ok {
		return out, nil
	}
	return nil, invalid("Invalid value at '%s', %s", path, encode(v))
}

func (sc *schema) scalar(v any) (any, bool) {
	text, isText := v.(string)
	number, isNumber := v.(float64)
	switch {
	case sc.enum != nil && isNumber:
		if value := sc.enum.ByNumber(protoreflect.EnumNumber(number)); value != nil {
			return string(value.Name()), true
		}
		return nil, false
	case sc.typ == stringValue:
		return v, isText
	case sc.typ == boolValue:
		return v, v == true || v == false
	case sc.typ == int32Value || sc.typ == int64Value || sc.typ == floatValue:
		if isText {
			var err error
			number, err = strconv.ParseFloat(text, 64)
			isNumber = err == nil && math.Abs(number) <= math.MaxFloat64
		}
		whole := isNumber && number == math.Trunc(number)
		if sc.typ == int64Value {
			return strconv.FormatFloat(number, 'f', 0, 64), whole
		}
		return number, sc.typ == floatValue && isNumber || whole && math.Abs(number) <= math.MaxInt32
	}
	return v, sc.typ == anyValue
}

// omits reports whether v is a default that does not survive a round trip.
func (sc *schema) omits(v any) bool {
	switch v := v.(type) {
	case doc:
		return sc.typ == mapValue && len(v) == 0
	case []any:
		return len(v) == 0
	}
	if sc.enum != nil && v == string(sc.enum.Get(0).Name()) {
		return true
	}
	return !sc.keepZero && (v == "" || v == false || v == 0.0 || sc.typ == int64Value && v == "0")
}

// project rewrites v for a client of this schema: other versions' fields go,
// and enums become numbers where the schema has one for them.
func (sc *schema) project(v any) any {
	switch v := v.(type) {
	case doc:
		if sc.typ != messageValue {
			break
		}
		for key := range v {
			if field := sc.fields[key]; field != nil {
				v[key] = field.project(v[key])
			} else {
				delete(v, key)
			}
		}
	case []any:
		for i := 0; sc.elem != nil && i < len(v); i++ {
			v[i] = sc.elem.project(v[i])
		}
	case string:
		if sc.enum == nil {
			break
		}
		if value := sc.enum.ByName(protoreflect.Name(v)); value != nil {
			return float64(value.Number())
		}
	}
	return v
}

func camelCase(s string) string {
	words := strings.Split(s, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
