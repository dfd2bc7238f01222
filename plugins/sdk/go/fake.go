//go:build !wasm

package trimtab

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Fake is a host with a fixed set of objects, for unit tests. It enforces no grants, and refuses a selector
// with in or notin.
//
//	plan, err := reconcile((&trimtab.Fake{Objects: []any{pod}}).Context(), &database)
type Fake struct {
	Config any
	Memo   string
	Now    time.Time
	Parent Object
	// Objects and Children are as in a [Plan]. The children are among the objects too, and are ready.
	Objects, Children []any
	// Holding names the objects that have the controller's finalizer.
	Holding              []Ref
	NamespaceTerminating bool
	Requester            *Requester
	// Reply answers requests. Without it, they fail.
	Reply func(Request) (*Response, error)
}

// Context returns what a plugin's functions take.
func (f *Fake) Context() *Context { return &Context{fakeHost{f}} }

type fakeHost struct{ *Fake }

func (f fakeHost) memo() string                 { return f.Memo }
func (f fakeHost) now() time.Time               { return f.Now }
func (f fakeHost) parent() string               { return toText(f.Parent) }
func (f fakeHost) requester() *Requester        { return f.Requester }
func (f fakeHost) managedFields() string        { return "[]" }
func (f fakeHost) isNamespaceTerminating() bool { return f.NamespaceTerminating }

func (f fakeHost) log(_ Level, message, fields string) { fmt.Println(message, fields) }

func (f fakeHost) config() string {
	if f.Config == nil {
		return "{}"
	}
	return toText(f.Config)
}

func (f fakeHost) holding(target Ref) bool {
	return slices.ContainsFunc(f.Holding, func(held Ref) bool { return isSame(held, target) })
}

func (f fakeHost) all() []Object {
	objects := each(each(slices.Concat(f.Objects, f.Children), manifestOf), objectOf)
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Ref().Namespace, b.Ref().Namespace), cmp.Compare(a.Name(), b.Name()))
	})
	return objects
}

func (f fakeHost) get(target Ref) (string, error) {
	target.Namespace = cmp.Or(target.Namespace, f.Parent.Ref().Namespace)
	for _, object := range f.all() {
		if isSame(object.Ref(), target) {
			return toText(object), nil
		}
	}
	return "", nil
}

func (f fakeHost) list(of Ref, query Query) (texts []string, _ error) {
	if strings.Contains(query.Labels, "(") {
		return nil, Permanent("Unsupported", "a Fake does not know the selector %q", query.Labels)
	}
	for _, object := range f.all() {
		isInPlace := isSame(object.Ref(), Ref{of.APIVersion, of.Kind, query.Namespace, object.Name()})
		if isInPlace && hasLabels(object, query.Labels) && (query.Field == "" || has(object, keys(query.Field), query.Value)) {
			texts = append(texts, toText(object))
		}
	}
	return texts, nil
}

func (f fakeHost) children() ([]rawChild, error) {
	return each(each(f.Children, manifestOf), func(live string) rawChild {
		return rawChild{objectOf(live).Ref(), live, Health{State: Ready}}
	}), nil
}

func (f fakeHost) parseManifests(text []byte) (texts []string, _ error) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var object Object
		if err := decoder.Decode(&object); err != nil {
			return nil, Permanent("InvalidManifests", "%v", err)
		}
		texts = append(texts, toText(object))
	}
	return texts, nil
}

func (f fakeHost) send(request Request) (*Response, error) {
	if f.Reply == nil {
		return nil, Transient("HttpFailed", "no reply to %s %s", request.Method, request.URL)
	}
	return f.Reply(request)
}

func isSame(a, b Ref) bool {
	if a.Namespace == "" || b.Namespace == "" {
		a.Namespace = b.Namespace
	}
	return a == b
}

func hasLabels(object Object, selector string) bool {
	return selector == "" || !slices.ContainsFunc(strings.Split(selector, ","), func(term string) bool {
		key, wanted, hasValue := strings.Cut(term, "=")
		label := member(object.At("/metadata/labels"), strings.Trim(key, "! "))
		matches := label != nil && (!hasValue || label == strings.Trim(wanted, "= "))
		return matches == strings.Contains(key, "!")
	})
}

func has(node any, way []string, value string) bool {
	if len(way) == 0 {
		return node != nil && fmt.Sprint(node) == value
	}
	if items, isList := node.([]any); isList && way[0] == "*" {
		return slices.ContainsFunc(items, func(item any) bool { return has(item, way[1:], value) })
	}
	return has(member(node, way[0]), way[1:], value)
}
