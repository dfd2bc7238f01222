package main

import "trimtab.dev/trimtab"

func init() {
	trimtab.Register(trimtab.Plugin{
		Name:     "my-plugin",
		Describe: func(m *trimtab.Manifest) { m.PolicyFor("apps", "Deployment") },
		Policy:   trimtab.Policy[trimtab.Object]{Decide: decide},
	})
}

func decide(_ *trimtab.Context, change *trimtab.Change[trimtab.Object]) (trimtab.Decision, error) {
	const replicas = "/spec/replicas"
	decision := trimtab.Decision{Action: trimtab.Apply}
	if change.Live != nil && change.Live.Int(replicas, 0) > change.Desired.Int(replicas, 0) {
		change.Desired.Set(replicas, change.Live.At(replicas))
		decision.Reason = trimtab.Because("ScaledUp", "the higher count stays")
	}
	return decision, nil
}

func main() {}
