package policy

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// shape is a CEL object type. One table gives both the types that a rule is
// checked against and the values that it reads, so the two cannot disagree.
type shape struct {
	celType *cel.Type
	fields  map[string]field
}

type field struct {
	celType *cel.Type
	// read runs only when a rule selects the field.
	read func(object) ref.Val
	// given answers has(). When it is nil, any value but zero counts as given.
	given func(object) bool
}

func newShape(name string, fields map[string]field) *shape {
	return &shape{celType: cel.ObjectType("berth." + name), fields: fields}
}

func (s *shape) fieldNames() []string { return slices.Sorted(maps.Keys(s.fields)) }

// provider makes the shapes known to CEL's type checker.
type provider struct{ *types.Registry }

func shapeNamed(name string) *shape {
	for _, s := range []*shape{requestShape, alternativeShape, footprintShape, costShape, tenantShape, userShape} {
		if s.celType.TypeName() == name {
			return s
		}
	}
	return nil
}

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if s := shapeNamed(name); s != nil {
		return types.NewTypeTypeWithParam(s.celType), true
	}
	return p.Registry.FindStructType(name)
}

func (p provider) FindStructFieldType(name, fieldName string) (*types.FieldType, bool) {
	if s := shapeNamed(name); s != nil {
		f, ok := s.fields[fieldName]
		return &types.FieldType{Type: f.celType}, ok
	}
	return p.Registry.FindStructFieldType(name, fieldName)
}

func (o object) Get(name ref.Val) ref.Val {
	text, _ := name.(types.String)
	f, ok := o.shape.fields[string(text)]
	if !ok {
		return types.NewErr("no such field: %v", name)
	}
	return f.read(o)
}

func (o object) IsSet(name ref.Val) ref.Val {
	text, _ := name.(types.String)
	f, ok := o.shape.fields[string(text)]
	if !ok {
		return types.False
	}
	if f.given != nil {
		return types.Bool(f.given(o))
	}
	value, ok := f.read(o).(traits.Zeroer)
	return types.Bool(!ok || !value.IsZeroValue())
}

func (o object) Equal(other ref.Val) ref.Val {
	that, ok := other.(object)
	if !ok || that.shape != o.shape {
		return types.False
	}
	for _, f := range o.shape.fields {
		if f.read(o).Equal(f.read(that)) != types.True {
			return types.False
		}
	}
	return types.True
}

func (o object) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return o.shape.celType
	}
	return types.NewErr("%s cannot be converted to %s", o.shape.celType, to)
}

func (o object) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("%s cannot be converted to %s", o.shape.celType, to)
}

func (o object) Type() ref.Type { return o.shape.celType }

func (o object) Value() any { return o }
