// Write Trimtab plugins in JavaScript.
//
// A rule changes one thing about how objects of a kind are treated. A policy says all of how a child gets from its live
// state to its desired one. A controller says what an object should have, and when it may go. `plugin.js` exports any of
// them through `plugin()`. Objects are plain JSON values.

export { Manifest } from "./manifest.js";
export { Change, Decision } from "./policy.js";
export { Verdict } from "./rule.js";
export { Failure, healthFromConditions, refTo } from "./shared.js";

/** @typedef {import("./types.js").Blocked} Blocked */
/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Controller} Controller */
/** @typedef {import("./types.js").Health} Health */
/** @typedef {import("./types.js").KubeObject} KubeObject */
/** @typedef {import("./types.js").ObjectRef} ObjectRef */
/** @typedef {import("./types.js").Plan} Plan */
/** @typedef {import("./types.js").Policy} Policy */
/** @typedef {import("./types.js").Rule} Rule */
/** @typedef {import("./types.js").Step} Step */

/**
 * Makes a plugin, in one role or several. It is the default export of `plugin.js`.
 * @param {import("./types.js").Plugin} definition
 */
export function plugin(definition) {
  const { rule, policy, controller } = definition;
  if (!rule && !policy && !controller) throw new TypeError("plugin() needs a rule, a policy or a controller");
  return definition;
}
