package main

import (
	"testing"

	"trimtab.dev/trimtab"
)

func TestACountOfOneIsRaised(t *testing.T) {
	desired := trimtab.Object{"spec": trimtab.Object{"replicas": 1}}
	_, err := adjust(new(trimtab.Fake).Context(), &trimtab.Change[trimtab.Object]{Desired: &desired})
	if got := desired.Int("/spec/replicas", 0); err != nil || got != 2 {
		t.Errorf("got %d replicas, and the error %v", got, err)
	}
}
