// What all roles share.

/** @import { Health, KubeObject, ObjectRef } from "./types.js" */

/** Thrown by a call that cannot decide. It is tried again with backoff, or if permanent when its inputs change. */
export class Failure extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message, { permanent = false } = {}) {
    super(`${code}: ${message}`);
    this.reason = { code, message };
    this.permanent = permanent;
  }
}

/**
 * The reference to an object.
 * @param {KubeObject} object
 * @returns {ObjectRef}
 */
export function refTo({ apiVersion, kind, metadata }) {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace };
}

/**
 * Reads `observedGeneration` and the standard conditions. An object that has neither is ready.
 * @param {KubeObject} live
 * @returns {Health}
 */
export function healthFromConditions(live) {
  /** @type {KubeObject[]} */
  const conditions = live.status?.conditions ?? [];
  const find = (/** @type {string} */ type) => conditions.find((condition) => condition.type === type);
  const holding = (/** @type {string} */ type) => (find(type)?.status === "True" ? find(type) : undefined);
  const ready = find("Ready") ?? find("Available") ?? find("Established");
  if ([live.status, ready].some((seen) => seen?.observedGeneration < live.metadata.generation)) {
    const reason = { code: "NotObserved", message: "its controller has not seen the latest change" };
    return { state: "progressing", reason };
  }
  const failed = holding("Stalled") ?? holding("Failed");
  const cause = failed ?? holding("Reconciling") ?? (ready?.status === "True" ? undefined : ready);
  if (!cause) return { state: "ready" };
  const reason = { code: cause.reason ?? cause.type, message: cause.message || `${cause.type} is ${cause.status}` };
  return { state: failed ? "failed" : "progressing", reason };
}
