import { plugin } from "./trimtab/index.js";

export default plugin({
  name: "my-plugin",
  version: "0.1.0",
  rule: {
    describe: (manifest) => manifest.ruleFor("apps", "Deployment"),

    adjust(change) {
      const replicas = change.desired.spec.replicas ?? 1;
      return change.setting("/spec/replicas", Math.max(replicas, 2)).pass();
    },
  },
});
