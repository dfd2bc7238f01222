// The rule role: one concern about an object, in front of its policy or of the API server.

/** @import { Reason, Ruling } from "./types.js" */

/** What a rule makes of an object. In admission, a release, a wait and a refusal deny the request. */
export class Verdict {
  /** @type {number | undefined} */
  recheckAfterMs;

  /**
   * @param {Ruling} ruling
   * @param {Reason} [reason]
   */
  constructor(ruling, reason) {
    this.ruling = ruling;
    this.reason = reason;
  }

  /** No objection, and no change. `change.pass()` passes an edited object on. */
  static pass() {
    return new Verdict({ type: "pass" });
  }

  /** Leave an object that is being removed in place, and stop managing it. */
  static release() {
    return new Verdict({ type: "release" });
  }

  /** Do nothing yet. */
  static wait(/** @type {string} */ code, /** @type {string} */ message) {
    return new Verdict({ type: "wait", reason: { code, message } });
  }

  /** Do nothing until a person acts. */
  static refuse(/** @type {string} */ code, /** @type {string} */ message) {
    return new Verdict({ type: "refuse", reason: { code, message } });
  }

  /** Says why, for plans and logs. */
  because(/** @type {string} */ code, /** @type {string} */ message) {
    return Object.assign(this, { reason: { code, message } });
  }

  /** Asks again about a child after this long, even if nothing changes. */
  recheckAfter(/** @type {number} */ milliseconds) {
    return Object.assign(this, { recheckAfterMs: milliseconds });
  }
}
