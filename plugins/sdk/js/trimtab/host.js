// The real host, behind `Context`. The bindings that it imports exist only inside a component.

import * as admission from "trimtab:plugin/admission@0.2.0";
import * as context from "trimtab:plugin/context@0.2.0";
import * as http from "trimtab:plugin/http@0.2.0";
import * as wholeNamespace from "trimtab:plugin/namespace@0.2.0";
import { Failure } from "./shared.js";

/** @import { Context } from "./types.js" */

export function parse(/** @type {string | undefined} */ text) {
  return text === undefined ? undefined : JSON.parse(text);
}

function toBytes(/** @type {string | Uint8Array} */ text) {
  return typeof text === "string" ? new TextEncoder().encode(text) : text;
}

/**
 * The bindings throw the error case of a result as an exception's `payload`. They run in another realm, so `instanceof`
 * is of no use on it.
 * @template T
 * @param {() => T} ask
 * @param {(payload: any) => T} recover
 */
function attempt(ask, recover) {
  try {
    return ask();
  } catch (error) {
    if (!Object.hasOwn(Object(error), "payload")) throw error;
    return recover(Object(error).payload);
  }
}

/**
 * Only a kind that is not installed counts as having no objects.
 * @template T
 * @param {() => T} ask
 * @param {T} nothing
 */
function read(ask, nothing) {
  return attempt(ask, ({ tag, val }) => {
    if (tag === "not-installed") return nothing;
    throw new Failure(tag === "denied" ? "ReadDenied" : "ReadFailed", val, { permanent: tag === "denied" });
  });
}

/** @type {Context} */
export const host = {
  config: () => parse(context.config()),
  memo: () => context.memo(),
  get: (target) => parse(read(() => context.get(target), undefined)),
  list: (apiVersion, kind, { namespace, labels, field } = {}) =>
    read(() => context.list({ apiVersion, kind, namespace, labelSelector: labels, field }), []).map(parse),
  children: () =>
    read(() => context.children(), []).map(({ target, live, health }) => ({
      target,
      live: parse(live),
      health: health.tag === "ready" ? { state: health.tag } : { state: health.tag, reason: health.val },
    })),
  holding: (target) => context.holding(target),
  isNamespaceTerminating: () => wholeNamespace.isTerminating(),
  parent: () => parse(context.parent()),
  requester: () => admission.askedBy(),
  managedFields: () => parse(context.managedFields()),
  parseManifests: (text) =>
    attempt(
      () => context.parseManifests(toBytes(text)).map(parse),
      (message) => {
        throw new Failure("InvalidManifests", message, { permanent: true });
      },
    ),
  now: () => new Date(Number(context.now())),
  random: (count) => context.random(count),
  log: (level, message, fields = {}) => context.log(level, message, JSON.stringify(fields)),
  send(method, url, { headers = {}, body = "", peer, tlsSecret: name } = {}) {
    const tlsSecret = name === undefined ? name : { apiVersion: "v1", kind: "Secret", name };
    const response = attempt(
      () => http.send({ method, url, headers: Object.entries(headers), body: toBytes(body), peer, tlsSecret }),
      ({ tag, val }) => {
        throw new Failure(tag === "denied" ? "HttpDenied" : "HttpFailed", val, { permanent: tag === "denied" });
      },
    );
    return { ...response, json: () => parse(new TextDecoder().decode(response.body)) };
  },
};
