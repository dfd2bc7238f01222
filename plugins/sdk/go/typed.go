package trimtab

// A typed object that goes through JSON gains empty structs, which the host would claim as its fields, and loses the
// fields that its type lacks. This file undoes both.

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A field is one that encoding/json would write.
type field struct {
	reflect.StructField
	name       string
	isOptional bool
}

var knownFields sync.Map

func jsonFields(of reflect.Type) []field {
	if known, ok := knownFields.Load(of); ok {
		return known.([]field)
	}
	var fields []field
	for i := range of.NumField() {
		declared := of.Field(i)
		name, options, _ := strings.Cut(declared.Tag.Get("json"), ",")
		switch inner := pointee(declared.Type); {
		case declared.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for _, promoted := range jsonFields(inner) {
				promoted.Index = append([]int{i}, promoted.Index...)
				fields = append(fields, promoted)
			}
		case declared.IsExported() && name != "-":
			if name == "" {
				name = declared.Name
			}
			fields = append(fields, field{declared, name, strings.Contains(options, "omit")})
		}
	}
	knownFields.Store(of, fields)
	return fields
}

func pointee(of reflect.Type) reflect.Type {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	return of
}

// warm does the reflection for a type now, at build time, and not in every call.
func warm[T any]() {
	json.Marshal(new(T))
	json.Unmarshal([]byte("{}"), new(T))
	warmFields(reflect.TypeFor[T]())
}

func warmFields(of reflect.Type) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		warmFields(of.Elem())
	case reflect.Struct:
		if _, isKnown := knownFields.Load(of); !isKnown {
			for _, field := range jsonFields(of) {
				warmFields(field.Type)
			}
		}
	}
}

// parse returns nil for an object that is absent.
func parse[T any](text string) (*T, error) {
	if text == "" {
		return nil, nil
	}
	object := new(T)
	if err := json.Unmarshal([]byte(text), object); err != nil {
		return nil, Permanent("InvalidObject", "%v", err)
	}
	return object, nil
}

// tree returns a value as plain JSON, without the optional structs that are empty.
func tree(value any) any {
	var plain any
	decodeExactly(toText(value), &plain)
	tidy(reflect.ValueOf(value), plain)
	return plain
}

func toText(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func tidy(typed reflect.Value, plain any) {
	for typed.Kind() == reflect.Pointer || typed.Kind() == reflect.Interface {
		typed = typed.Elem()
	}
	items, _ := plain.([]any)
	switch fields := fieldsOf(plain); {
	case typed.Kind() == reflect.Slice && typed.Len() == len(items):
		for i, item := range items {
			tidy(typed.Index(i), item)
		}
	case typed.Kind() == reflect.Map && typed.Type().Key().Kind() == reflect.String:
		for entry := typed.MapRange(); entry.Next(); {
			tidy(entry.Value(), fields[entry.Key().String()])
		}
	case typed.Kind() == reflect.Struct && fields != nil:
		for _, field := range jsonFields(typed.Type()) {
			written, isWritten := fields[field.name]
			if !isWritten {
				continue
			}
			value, _ := typed.FieldByIndexErr(field.Index)
			if written == nil || (field.isOptional && value.Kind() == reflect.Struct && value.IsZero()) {
				delete(fields, field.name)
			} else {
				tidy(value, written)
			}
		}
	}
}

// carry makes the edits between two views of a value to the whole value.
func carry(whole, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return whole
	}
	if fields, edited := fieldsOf(whole), fieldsOf(after); fields != nil && edited != nil {
		for key := range fieldsOf(before) {
			if _, stays := edited[key]; !stays {
				delete(fields, key)
			}
		}
		for key, value := range edited {
			fields[key] = carry(fields[key], fieldsOf(before)[key], value)
		}
		return fields
	}
	items, _ := whole.([]any)
	viewed, _ := before.([]any)
	edited, isList := after.([]any)
	if !isList || len(items) != len(viewed) {
		return after
	}
	used := make([]bool, len(items))
	for i, item := range edited {
		if was := origin(viewed, edited, i); was >= 0 && !used[was] {
			edited[i], used[was] = carry(items[was], viewed[was], item), true
		}
	}
	return edited
}

// origin finds what a list's item was before: an equal one, one of its name, or else the one in its place.
func origin(before, after []any, i int) int {
	find := func(of func(any) any) int {
		isSame := func(old any) bool { return reflect.DeepEqual(of(old), of(after[i])) }
		if i < len(before) && isSame(before[i]) {
			return i
		}
		return slices.IndexFunc(before, isSame)
	}
	if equal := find(func(item any) any { return item }); equal >= 0 {
		return equal
	}
	if member(after[i], "name") != nil {
		return find(func(item any) any { return member(item, "name") })
	}
	if len(before) == len(after) {
		return i
	}
	return -1
}

// A Change is an object as it is wanted, beside the object as it is.
type Change[T any] struct {
	// Desired may be edited. Fields that T lacks are kept.
	Desired *T
	// Live is nil while the object does not exist.
	Live *T
}

// A pending is a Change with what it was made from.
type pending[T any] struct {
	Change[T]
	text   string
	before any
}

func changeOf[T any](desired, live string) (*pending[T], error) {
	wanted, err := parse[T](desired)
	if err != nil {
		return nil, err
	}
	present, err := parse[T](live)
	return &pending[T]{Change[T]{wanted, present}, desired, tree(wanted)}, err
}

// edited returns the desired object with the plugin's edits.
func (p *pending[T]) edited() string {
	var whole any
	decodeExactly(p.text, &whole)
	return toText(carry(whole, p.before, tree(p.Desired)))
}
