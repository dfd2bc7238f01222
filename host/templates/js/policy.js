import { plugin } from "./trimtab/index.js";

export default plugin({
  name: "my-plugin",
  version: "0.1.0",
  policy: {
    describe: (manifest) => manifest.policyFor("apps", "Deployment"),

    decide(change) {
      if (change.live?.spec.replicas > (change.desired.spec.replicas ?? 0)) {
        change.keeping("/spec/replicas").because("ScaledUp", "the higher count stays");
      }
      return change.apply();
    },
  },
});
