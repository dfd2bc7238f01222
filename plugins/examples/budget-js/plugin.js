import { plugin } from "./trimtab/index.js";

export default plugin({
  name: "budget-js",
  version: "0.1.0",
  controller: {
    describe: (manifest) =>
      manifest
        .attachesTo("apps/v1", "Deployment", "example.com/budget=true")
        .manages("policy", "PodDisruptionBudget")
        .allowEmpty(),

    reconcile({ metadata, spec }) {
      // A single Pod has no other to stay up in its place.
      if ((spec.replicas ?? 1) < 2) return { children: [] };
      const budget = {
        apiVersion: "policy/v1",
        kind: "PodDisruptionBudget",
        metadata: { name: metadata.name },
        spec: { maxUnavailable: 1, selector: spec.selector },
      };
      return { children: [budget] };
    },
  },
});
