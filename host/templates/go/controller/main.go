package main

import "trimtab.dev/trimtab"

func init() {
	trimtab.Register(trimtab.Plugin{
		Name: "my-plugin",
		Describe: func(m *trimtab.Manifest) {
			m.AttachesTo("apps/v1", "Deployment", "example.com/budget=true")
			m.Access("policy", "PodDisruptionBudget", trimtab.Manage)
			m.AllowEmpty()
		},
		Controller: trimtab.Controller[trimtab.Object]{Reconcile: reconcile},
	})
}

func reconcile(_ *trimtab.Context, deployment *trimtab.Object) (trimtab.Plan, error) {
	// A single Pod has no other to stay up in its place.
	if deployment.Int("/spec/replicas", 1) < 2 {
		return trimtab.Plan{}, nil
	}
	budget := trimtab.Object{
		"apiVersion": "policy/v1",
		"kind":       "PodDisruptionBudget",
		"metadata":   trimtab.Object{"name": deployment.Name()},
		"spec":       trimtab.Object{"maxUnavailable": 1, "selector": deployment.At("/spec/selector")},
	}
	return trimtab.Plan{Children: []any{budget}}, nil
}

func main() {}
