package trimtab

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Definition is a kind of the plugin's own, from which the host makes a CustomResourceDefinition.
type Definition struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Plural is for one that English rules would get wrong.
	Plural        string `json:"plural,omitempty"`
	Description   string `json:"description"`
	ClusterScoped bool   `json:"clusterScoped"`
	// Spec and Status are JSON Schemas.
	Spec   Object `json:"spec"`
	Status Object `json:"status"`
}

// Definition returns the kind with the schemas of its type's spec and status fields.
//
// A field is required unless it is a pointer, or has omitempty or omitzero. The tag doc describes it, and the tag enum
// lists its values:
//
//	Size string `json:"size" enum:"Small,Large" doc:"How much it can hold."`
func (k Kind[T]) Definition() Definition {
	fields := fieldsOf(schemaOf(reflect.TypeFor[T](), nil)["properties"])
	if fields["Spec"] != nil || fields["Status"] != nil {
		panic("the fields Spec and Status of " + k.Name + " need the tags json:\"spec\" and json:\"status\"")
	}
	return Definition{APIVersion: k.APIVersion, Kind: k.Name, Spec: fieldsOf(fields["spec"]), Status: fieldsOf(fields["status"])}
}

// schemaOf returns an empty schema, which takes anything, for a type that contains itself or encodes itself.
func schemaOf(of reflect.Type, within []reflect.Type) Object {
	of = pointee(of)
	switch special := reflect.New(of).Interface().(type) {
	case interface{ OpenAPIV3OneOfTypes() []string }:
		// IntOrString and Quantity.
		return Object{"x-kubernetes-int-or-string": true}
	case interface {
		OpenAPISchemaType() []string
		OpenAPISchemaFormat() string
	}:
		return Object{"type": special.OpenAPISchemaType(), "format": special.OpenAPISchemaFormat()}
	case *time.Time:
		return Object{"type": "string", "format": "date-time"}
	case *json.Number:
		return Object{"type": "number"}
	case json.Marshaler:
		return Object{}
	case encoding.TextMarshaler:
		return Object{"type": "string"}
	}
	if slices.Contains(within, of) {
		return Object{}
	}
	within = append(within, of)
	switch zero := reflect.Zero(of); {
	case of.Kind() == reflect.Struct:
		return structSchema(of, within)
	case of.Kind() == reflect.Map:
		return Object{"type": "object", "additionalProperties": schemaOf(of.Elem(), within)}
	case of.Kind() == reflect.Slice && of.Elem().Kind() == reflect.Uint8:
		return Object{"type": "string", "format": "byte"}
	case of.Kind() == reflect.Slice || of.Kind() == reflect.Array:
		return Object{"type": "array", "items": schemaOf(of.Elem(), within)}
	case of.Kind() == reflect.String:
		return Object{"type": "string"}
	case of.Kind() == reflect.Bool:
		return Object{"type": "boolean"}
	case zero.CanInt() && of.Bits() < 32:
		return Object{"type": "integer", "minimum": -1 << (of.Bits() - 1), "maximum": 1<<(of.Bits()-1) - 1}
	case zero.CanUint() && of.Bits() < 64:
		return Object{"type": "integer", "minimum": 0, "maximum": uint64(1)<<of.Bits() - 1}
	case zero.CanInt():
		return Object{"type": "integer", "format": of.Kind().String()}
	case zero.CanUint():
		return Object{"type": "integer", "minimum": 0}
	case zero.CanFloat():
		return Object{"type": "number"}
	}
	return Object{}
}

func structSchema(of reflect.Type, within []reflect.Type) Object {
	properties := Object{}
	schema := Object{"type": "object", "properties": properties}
	var required []string
	for _, field := range jsonFields(of) {
		property := schemaOf(field.Type, within)
		if kind := property["type"]; field.isQuoted && (kind == "integer" || kind == "number" || kind == "boolean") {
			property = Object{"type": "string"}
		}
		if doc := field.Tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		if values := field.Tag.Get("enum"); values != "" {
			setEnum(property, values)
		}
		properties[field.name] = property
		// Kubernetes' own types leave omitempty off some optional fields, and the API server checks their children anyway.
		if !field.isOptional && field.Type.Kind() != reflect.Pointer && !strings.HasPrefix(of.PkgPath(), "k8s.io/") {
			required = append(required, field.name)
		}
	}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

// setEnum limits a value, or each item of a list.
func setEnum(schema Object, tag string) {
	if items, isList := schema["items"].(Object); isList {
		setEnum(items, tag)
		return
	}
	var values []any
	for _, value := range strings.Split(tag, ",") {
		if value = strings.TrimSpace(value); schema["type"] == "integer" || schema["type"] == "number" {
			values = append(values, json.Number(value))
		} else {
			values = append(values, value)
		}
	}
	schema["enum"] = values
}
