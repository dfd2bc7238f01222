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
	// isQuoted is the option string, by which a number is written in quotes.
	isQuoted bool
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
			fields = append(fields, field{declared, name, strings.Contains(options, "omit"), strings.Contains(options, "string")})
		}
	}
	// A field hides those of its name that are embedded more deeply.
	all := slices.Clone(fields)
	fields = slices.DeleteFunc(fields, func(it field) bool {
		return slices.ContainsFunc(all, func(other field) bool { return other.name == it.name && len(other.Index) < len(it.Index) })
	})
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
	for i, was := range origins(items, viewed, edited) {
		if was >= 0 {
			edited[i] = carry(items[was], viewed[was], edited[i])
		}
	}
	return edited
}

// origins finds where each of a list's items was before, or -1: an equal item, one of its name, or else the one in its place.
func origins(whole, before, after []any) []int {
	found, used := slices.Repeat([]int{-1}, len(after)), make([]bool, len(before))
	isEqual := func(was, i int) bool { return reflect.DeepEqual(before[was], after[i]) }
	isNamesake := func(was, i int) bool {
		name, isNamed := member(after[i], "name").(string)
		return isNamed && name == member(before[was], "name")
	}
	for _, isOrigin := range []func(was, i int) bool{
		func(was, i int) bool { return was == i && isEqual(was, i) },
		isEqual,
		isNamesake,
		func(was, i int) bool { return was == i },
	} {
		for i := range after {
			for was := range before {
				if found[i] < 0 && !used[was] && isOrigin(was, i) {
					found[i], used[was] = was, true
				}
			}
		}
	}
	for gone := range before {
		for stays := range before {
			if !used[gone] && used[stays] && reflect.DeepEqual(before[gone], before[stays]) && !reflect.DeepEqual(whole[gone], whole[stays]) {
				panic("an item was removed from a list in which another looks the same; give the type a field that tells them apart")
			}
		}
	}
	return found
}

// A Change is an object as it is wanted, beside the object as it is.
type Change[T any] struct {
	// Desired may be edited. Fields that T lacks are kept, in a list by the item's name or else by its place. Only a
	// pointer can set an absent field to zero or false.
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
