package main

import "trimtab.dev/trimtab"

func init() {
	trimtab.Register(trimtab.Plugin{
		Name:     "my-plugin",
		Describe: func(m *trimtab.Manifest) { m.RuleFor("apps", "Deployment") },
		Rule:     trimtab.Rule[trimtab.Object]{Adjust: adjust},
	})
}

func adjust(_ *trimtab.Context, change *trimtab.Change[trimtab.Object]) (trimtab.Verdict, error) {
	change.Desired.Set("/spec/replicas", max(change.Desired.Int("/spec/replicas", 1), 2))
	return trimtab.Verdict{Ruling: trimtab.Pass}, nil
}

func main() {}
