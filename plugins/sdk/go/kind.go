package trimtab

import (
	"reflect"
	"slices"
	"strings"
)

// A Kind ties a Go type to a Kubernetes kind.
type Kind[T any] struct{ APIVersion, Name string }

var kinds = map[reflect.Type][]Ref{}

// KindOf declares a kind. Assign it to a package variable, so that its type is prepared at build time.
// Children of that type then need no TypeMeta.
//
//	var jobs = trimtab.KindOf[batchv1.Job]("batch/v1", "Job")
func KindOf[T any](apiVersion, kind string) Kind[T] {
	warm[T]()
	if of := reflect.TypeFor[T](); of.Kind() == reflect.Struct {
		if declared := (Ref{APIVersion: apiVersion, Kind: kind}); !slices.Contains(kinds[of], declared) {
			kinds[of] = append(kinds[of], declared)
		}
	}
	return Kind[T]{apiVersion, kind}
}

// Group returns the kind's API group, which is empty for the core one.
func (k Kind[T]) Group() string {
	return k.APIVersion[:max(strings.Index(k.APIVersion, "/"), 0)]
}

// Ref names an object that is cluster-scoped, or in the namespace of the object that the call is about.
func (k Kind[T]) Ref(name string) Ref {
	return Ref{APIVersion: k.APIVersion, Kind: k.Name, Name: name}
}

// Get returns the object that [Kind.Ref] names, or nil if it does not exist or its kind is not installed.
func (k Kind[T]) Get(cx *Context, name string) (*T, error) {
	return k.GetIn(cx, "", name)
}

// GetIn is Get for another namespace.
func (k Kind[T]) GetIn(cx *Context, namespace, name string) (*T, error) {
	text, err := cx.host.get(Ref{k.APIVersion, k.Name, namespace, name})
	if err != nil {
		return nil, err
	}
	return parse[T](text)
}

// A Query says which objects to list. The zero Query is all those in the granted namespaces.
type Query struct {
	Namespace string
	// Labels is a selector such as app=web. Each distinct one costs a watch.
	Labels string
	// Field is a path, in which * stands for every element of a list. Value is what to find there.
	Field, Value string
}

// List returns objects, sorted by namespace and name. A kind that is not installed has none.
func (k Kind[T]) List(cx *Context, query Query) ([]*T, error) {
	texts, err := cx.host.list(k.Ref(""), query)
	if err != nil {
		return nil, err
	}
	return parseAll[T](texts)
}

// Children returns the controller's children of this kind that exist.
func (k Kind[T]) Children(cx *Context) ([]*T, error) {
	children, err := cx.host.children()
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, child := range children {
		if child.live != "" && child.target.APIVersion == k.APIVersion && child.target.Kind == k.Name {
			texts = append(texts, child.live)
		}
	}
	return parseAll[T](texts)
}

func parseAll[T any](texts []string) (objects []*T, err error) {
	objects = make([]*T, len(texts))
	for i, text := range texts {
		if objects[i], err = parse[T](text); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// manifestOf returns an object as JSON, with the apiVersion and kind that were declared for its type.
func manifestOf(object any) string {
	fields := fieldsOf(tree(object))
	if fields == nil {
		panic("a child must be a struct or an Object, and not nil")
	}
	if declared, ok := kinds[pointee(reflect.TypeOf(object))]; ok && Object(fields).Text("/kind") == "" {
		if len(declared) > 1 {
			panic(reflect.TypeOf(object).String() + " is declared for several kinds, so a child of it needs its apiVersion and kind")
		}
		fields["apiVersion"], fields["kind"] = declared[0].APIVersion, declared[0].Kind
	}
	return toText(fields)
}
