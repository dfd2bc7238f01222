//go:build !wasm

package trimtab

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

type container struct {
	Name      string `json:"name"`
	Image     string `json:"image,omitempty"`
	Resources struct {
		Limits map[string]string `json:"limits,omitempty"`
	} `json:"resources,omitempty"`
	Scratch *struct{} `json:"scratch,omitempty"`
}

type workload struct {
	Replicas   *int        `json:"replicas,omitempty"`
	Containers []container `json:"containers"`
}

func TestEditsKeepWhatTheTypeLacksAndAddNothingEmpty(t *testing.T) {
	const a, b = `{"name":"a","new":9007199254740993}`, `{"name":"b","new":2}`
	for want, change := range map[string]func(*workload){
		`{"containers":[` + a + `,` + b + `],"replicas":1,"x":1}`: func(*workload) {},
		`{"containers":[` + a + `,` + b + `],"x":1}`:              func(w *workload) { w.Replicas = nil },
		`{"containers":[` + b + `],"replicas":1,"x":1}`:           func(w *workload) { w.Containers = w.Containers[1:] },
		`{"containers":[{"name":"c","scratch":{}},` + a + `,{"image":"i","name":"b","new":2}],"replicas":1,"x":1}`: func(w *workload) {
			w.Containers[1].Image = "i"
			w.Containers = append([]container{{Name: "c", Scratch: &struct{}{}}}, w.Containers...)
		},
	} {
		pending, err := changeOf[workload](`{"x":1,"replicas":1,"containers":[`+a+`,`+b+`]}`, "")
		if err != nil {
			t.Fatal(err)
		}
		change(pending.Desired)
		if got := pending.edited(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestASchemaHasTagsRequiredFieldsAndAnEnd(t *testing.T) {
	type node struct {
		Size string `json:"size" enum:"S,L" doc:"How large."`
		Next *node  `json:"next"`
	}
	type tree struct {
		Spec node `json:"spec"`
	}
	const want = `{"properties":{"next":{},"size":{"description":"How large.","enum":["S","L"],"type":"string"}},` +
		`"required":["size"],"type":"object"}`
	if got := toText(KindOf[tree]("a.example/v1", "Tree").Definition().Spec); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAWrappedErrorKeepsItsCodeAndAnyOtherIsTransient(t *testing.T) {
	for err, want := range map[error]Error{
		fmt.Errorf("reading: %w", Permanent("Denied", "no")): {Reason{"Denied", "reading: no"}, true},
		errors.New("oops"): {Reason{"Error", "oops"}, false},
	} {
		if got := failureOf(err); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := toText(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func expectPanic(t *testing.T, part string, act func()) {
	t.Helper()
	defer func() {
		if said := fmt.Sprint(recover()); !strings.Contains(said, part) {
			t.Errorf("got %q, want a panic with %q", said, part)
		}
	}()
	act()
}

func TestAnEditedItemKeepsItsOtherFieldsAndADoubtfulRemovalIsRefused(t *testing.T) {
	pending, _ := changeOf[workload](`{"containers":[{"name":"a","new":1}]}`, "")
	pending.Desired.Containers = []container{{Name: "b"}, {Name: "c"}}
	expect(t, objectOf(pending.edited()), `{"containers":[{"name":"b","new":1},{"name":"c"}]}`)

	pending, _ = changeOf[workload](`{"containers":[{"name":"a","new":1},{"name":"a","new":2}]}`, "")
	pending.Desired.Containers = pending.Desired.Containers[1:]
	expectPanic(t, "looks the same", func() { pending.edited() })
}

func TestSetKeepsWhatIsThere(t *testing.T) {
	object := Object{"data": map[string]string{"a": "1"}, "list": []string{"x"}}
	object.Set("/data/b", "2")
	object.Set("/list/0", "y")
	object.Set("/list/-", "z")
	expect(t, object, `{"data":{"a":"1","b":"2"},"list":["y","z"]}`)
	expectPanic(t, "no item", func() { object.Set("/list/9", "") })
	expectPanic(t, "not a path", func() { object.At("data.a") })
}

func TestATypeOfTwoKindsIsNeither(t *testing.T) {
	type data struct{}
	_, _ = KindOf[data]("v1", "Secret"), KindOf[data]("v1", "ConfigMap")
	expectPanic(t, "several kinds", func() { manifestOf(data{}) })
}

func TestASchemaTakesWhatItsTypeWrites(t *testing.T) {
	type blob []byte
	type base struct {
		A int `json:"a"`
	}
	type spec struct {
		A []string `json:"a,omitempty" enum:"x, y"`
		base
		B *uint8 `json:"b" enum:"1,2"`
		C blob   `json:"c,omitempty"`
		D *int   `json:"d,string"`
	}
	expect(t, schemaOf(reflect.TypeFor[spec](), nil)["properties"], `{"a":{"items":{"enum":["x","y"],"type":"string"},"type":"array"},`+
		`"b":{"enum":[1,2],"maximum":255,"minimum":0,"type":"integer"},"c":{"format":"byte","type":"string"},"d":{"type":"string"}}`)
}

func TestAFakeKnowsEqualityAndItsNegation(t *testing.T) {
	object := Object{"metadata": Object{"labels": Object{"a": "b"}}}
	for selector, want := range map[string]bool{"a==b, !z": true, "a!=c,z!=c": true, "a!=b": false, "!a": false, "z": false} {
		if hasLabels(object, selector) != want {
			t.Errorf("%s: want %v", selector, want)
		}
	}
}
