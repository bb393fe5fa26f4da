import { type Duration, is, parseDuration } from "@longshore/core";
import type { Cipher } from "@longshore/engine";
import { leaseDurationValidator } from "@longshore/kube/internal";
import type { Backoff, Clock } from "@longshore/waiter";
import { backoffShape } from "@longshore/waiter/internal";
import type { OperatorEvent } from "./events.js";

/** How an operator runs. */
export interface OperatorOptions {
  /** Names its stacks, Lease and roles, so it must not change. Default: `kind.group` in lower case. */
  name?: string;
  /** Must not change while any object carries it. Default: `longshore.dev/` and the name. */
  finalizer?: string;
  /** Serve only these namespaces. Default: all. */
  namespaces?: readonly string[];
  /** Serve only objects with these labels, or that match this selector as kubectl spells it. */
  labels?: Record<string, string> | string;
  /** Holds the state, its key and the Lease. Default: the cluster's default namespace, which in a pod is its own. */
  stateNamespace?: string;
  /** Encrypts the secrets in state. Default: a random key, kept in a Secret of its own. */
  cipher?: Cipher;
  /** Apply the generated CRD on becoming the leader. Default: false. */
  installCrd?: boolean;
  /** How many objects are reconciled at once. Default: 16. */
  concurrency?: number;
  /** How long an object rests before it is checked for drift. `Infinity` for never. Default: 10 minutes. */
  resync?: Duration;
  /** The limit for one run of one object. Default: 30 minutes. */
  timeout?: Duration;
  /** The pauses after an object's failures. Default: from 500 ms, doubling up to 5 minutes. */
  backoff?: Backoff;
  /** How long a leader that has gone silent keeps the others waiting. Default: 30 s. */
  leaseDuration?: Duration;
  /** How long runs in flight may go on once the operator is told to stop. Default: 20 s. */
  shutdownGrace?: Duration;
  /** Who other replicas are told is leading. Default: the host, which in a pod is its name, and the process id. */
  holder?: string;
  /** Serve `/healthz`, `/readyz` and `/metrics` here. Default: nowhere. */
  endpoints?: { port: number; host?: string };
  onEvent?: (event: OperatorEvent) => void;
  clock?: Clock;
}

const matching = (pattern: RegExp, expected: string) =>
  is.rule((value) => typeof value === "string" && pattern.test(value), expected);

const NAME = "[a-z\\d](?:[a-z\\d.-]{0,61}[a-z\\d])?";
const namespace = matching(/^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/, "the name of a namespace");
const period = is.refined(
  is.duration,
  (value: Duration) => parseDuration(value) === 0 && "expected more than 0; give Infinity to turn it off",
);

export const selectorShape: is.Validator = (value, path) =>
  typeof value === "string" ? [] : is.labels(value, path);

export const optionsShape = is.object({
  name: matching(
    new RegExp(`^(?!.*(?:\\.[.-]|-\\.))${NAME}$`),
    "a DNS name in lower case, of at most 63 characters",
  ),
  finalizer: matching(
    /^(?=[^/]{1,253}\/)[a-z\d]+(?:-+[a-z\d]+)*(?:\.[a-z\d]+(?:-+[a-z\d]+)*)+\/[A-Za-z\d](?:[\w.-]{0,61}[A-Za-z\d])?$/,
    'a domain, a slash and a name of at most 63 characters, such as "example.com/shop"',
  ),
  namespaces: is.refined(
    is.arrayOf(namespace),
    (list: string[]) => list.length === 0 && "expected at least one; leave it out to serve all",
  ),
  labels: selectorShape,
  stateNamespace: namespace,
  cipher: is.rule((value) => is.hasMethods(value, "encrypt", "decrypt"), "a cipher, such as keyCipher(key)"),
  installCrd: is.boolean,
  concurrency: is.positiveInteger,
  resync: period,
  timeout: period,
  backoff: backoffShape,
  leaseDuration: leaseDurationValidator,
  shutdownGrace: is.duration,
  holder: is.nonEmptyString,
  endpoints: is.object({ port: is.integer, host: is.nonEmptyString }, "port"),
  onEvent: is.func,
  clock: is.clock,
} satisfies is.Validators<OperatorOptions>);
