// The policy role: how one child gets from its live state to its desired one.

import { Verdict } from "./rule.js";

/** @import { Action, Health, KubeObject, Propagation, Reason, Step } from "./types.js" */

/** What the host should do about a child. Get one from a `Change`, or from the static methods. */
export class Decision {
  /** @type {Health | undefined} */
  health;
  /** @type {string | undefined} */
  memo;
  /** @type {number | undefined} */
  recheckAfterMs;

  /**
   * @param {Action} action
   * @param {Reason} [reason]
   */
  constructor(action, reason) {
    this.action = action;
    this.reason = reason;
  }

  /** Do nothing. */
  static keep() {
    return new Decision({ type: "keep" });
  }

  /** Carry out these steps, then ask again. */
  static prepare(/** @type {Step[]} */ steps) {
    return new Decision({ type: "prepare", steps });
  }

  /** Delete a child that is no longer desired. */
  static delete(/** @type {Propagation} */ propagation = "background") {
    return new Decision({ type: "delete", propagation });
  }

  /** Leave a child that is no longer desired in place, and stop managing it. */
  static release() {
    return new Decision({ type: "release" });
  }

  /** Do nothing yet. */
  static wait(/** @type {string} */ code, /** @type {string} */ message) {
    return new Decision({ type: "wait", reason: { code, message } });
  }

  /** Do nothing until a person acts. */
  static refuse(/** @type {string} */ code, /** @type {string} */ message) {
    return new Decision({ type: "refuse", reason: { code, message } });
  }

  /** Says why, for plans and logs. */
  because(/** @type {string} */ code, /** @type {string} */ message) {
    this.reason = { code, message };
    return this;
  }

  /** Gives the child's health, where it depends on more than the live object. */
  withHealth(/** @type {Health} */ health) {
    this.health = health;
    return this;
  }

  /** Leaves a short note, stored before the action. A decision without one clears it. */
  withMemo(/** @type {string} */ memo) {
    this.memo = memo;
    return this;
  }

  /** Asks again after this long, even if nothing changes. */
  recheckAfter(/** @type {number} */ milliseconds) {
    this.recheckAfterMs = milliseconds;
    return this;
  }
}

/** A child as its parent wants it, beside the child as it is. A path is a JSON pointer, such as `/spec/replicas`. */
export class Change {
  /** @type {Reason | undefined} */
  #reason;

  /**
   * @param {KubeObject} desired What `apply` sends. A policy may edit it.
   * @param {KubeObject} [live] Undefined while the object does not exist.
   */
  constructor(desired, live) {
    this.desired = desired;
    this.live = live;
  }

  /** Takes the live value at this path, if there is one. */
  keeping(/** @type {string} */ path) {
    const value = keys(path).reduce((node, key) => node?.[key], this.live);
    return value === undefined || value === null ? this : this.setting(path, value);
  }

  /** Puts a value at this path, making the objects on the way. */
  setting(/** @type {string} */ path, /** @type {unknown} */ value) {
    const way = keys(path);
    const last = way.pop();
    if (last === undefined) throw new TypeError(`${JSON.stringify(path)} is not a path such as /spec/replicas`);
    way.reduce((node, key) => (node[key] ??= {}), this.desired)[last] = value;
    return this;
  }

  /** Says why, for plans and logs. */
  because(/** @type {string} */ code, /** @type {string} */ message) {
    this.#reason = { code, message };
    return this;
  }

  /** For a rule: passes the object on, with any edits. */
  pass() {
    return new Verdict({ type: "amend", object: this.desired }, this.#reason);
  }

  /** Creates or updates the object. */
  apply() {
    return new Decision({ type: "apply", object: this.desired }, this.#reason);
  }

  /** Deletes the live object, once the API server has accepted the desired one in a dry run. */
  recreate(/** @type {Propagation} */ propagation = "background") {
    return new Decision({ type: "recreate", object: this.desired, propagation }, this.#reason);
  }
}

function keys(/** @type {string} */ path) {
  return path.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
