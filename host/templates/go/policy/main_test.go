package main

import (
	"testing"

	"trimtab.dev/trimtab"
)

func TestAHigherLiveCountStays(t *testing.T) {
	withCount := func(count int) *trimtab.Object { return &trimtab.Object{"spec": trimtab.Object{"replicas": count}} }
	change := trimtab.Change[trimtab.Object]{Desired: withCount(2), Live: withCount(5)}
	_, err := decide(new(trimtab.Fake).Context(), &change)
	if got := change.Desired.Int("/spec/replicas", 0); err != nil || got != 5 {
		t.Errorf("got %d replicas, and the error %v", got, err)
	}
}
