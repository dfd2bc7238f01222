package main

import (
	"testing"

	"trimtab.dev/trimtab"
)

func TestOnlySeveralPodsGetABudget(t *testing.T) {
	for replicas, want := range map[int]int{1: 0, 3: 1} {
		plan, err := reconcile(new(trimtab.Fake).Context(), &trimtab.Object{"spec": trimtab.Object{"replicas": replicas}})
		if err != nil || len(plan.Children) != want {
			t.Errorf("%d replicas got the children %v, and the error %v", replicas, plan.Children, err)
		}
	}
}
