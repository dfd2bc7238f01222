package trimtab

import (
	"errors"
	"fmt"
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
