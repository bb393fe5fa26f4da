import { type Duration, is, type LongshoreEvent, parseDuration } from "@longshore/core";
import type { Cipher, ResourceChange, StackEvent } from "@longshore/engine";
import type { Cluster } from "@longshore/kube";
// Not from kube/internal, which would load the waits with this package.
import { leaseDurationValidator } from "@longshore/kube/internal/lease";
import type { Backoff, Clock } from "@longshore/waiter";
import { backoffValidator } from "@longshore/waiter/internal";
import { type KindDefinition, selectorValidator } from "./kind.js";

/** What an operator reports. The `subject` is an object, such as `Shop retail/books`, or the operator's name. */
export type OperatorEvent = LongshoreEvent &
  (
    | { type: "operator.listening"; port: number }
    | { type: "operator.standby"; leader: string }
    /** `started` follows `leading` once every watch has its first list. */
    | { type: "operator.leading" | "operator.started" | "operator.stopping" }
    | { type: "operator.reconciled" | "operator.destroyed"; changes: readonly ResourceChange[] }
    | { type: "operator.failed"; error: unknown; terminal: boolean }
    /** What an object's stack emitted, with its message and level repeated. */
    | { type: "operator.progress"; event: StackEvent }
    /** `orphaned`: the object was deleted with `--cascade=orphan`, so its resources stay. */
    | { type: "operator.cancelled" | "operator.orphaned" | "operator.suspended" | "operator.warning" }
  );

/** How an operator runs. */
export interface OperatorOptions {
  /** Names its stacks, Lease and roles, so it must not change. Default: `kind.group` in lower case. */
  name?: string;
  /** Must not change while any object carries it. Default: `longshore.dev/` and the name. */
  finalizer?: string;
  /** Serve only these namespaces. Default: all. */
  namespaces?: readonly string[];
  /** Serve only objects with these labels, or that match this selector string as for kubectl. */
  labels?: Record<string, string> | string;
  /**
   * Run as one of several shards with the same `name`, each with its own Lease. A shard selects its objects by
   * `labels`, which then defaults to `longshore.dev/shard=SHARD`.
   */
  shard?: string;
  /** Give each `kubernetes.object` an owner reference to the object that it was made for. Default: false. */
  ownerReferences?: boolean;
  /** Holds the state, its key and the Lease. Default: the cluster's default namespace, which in a pod is its own. */
  stateNamespace?: string;
  /** Encrypts the secrets in state. Default: a random key, kept in a Secret of its own. */
  cipher?: Cipher;
  /** Apply the generated CRD on becoming the leader. Default: false. */
  installCrd?: boolean;
  /** How many objects are reconciled at once, not counting those that only wait. Default: 16. */
  concurrency?: number;
  /** The interval at which an object is checked for drift. `Infinity` for never. Default: 10 minutes. */
  resync?: Duration;
  /** The limit for one run of one object. Default: 30 minutes. */
  timeout?: Duration;
  /** The delays after an object's failures. Default: from 500 ms, doubling up to 5 minutes. */
  backoff?: Backoff;
  /** How long the Lease outlives a leader that has stopped renewing it. Default: 30 s. */
  leaseDuration?: Duration;
  /** How long runs in flight may go on once the operator is told to stop. Default: 20 s. */
  shutdownGrace?: Duration;
  /** The holder identity in the Lease. Default: the host, which in a pod is its name, and the process id. */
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

export const optionValidators = {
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
  labels: selectorValidator,
  shard: matching(
    /^[a-z\d](?:[a-z\d-]{0,38}[a-z\d])?$/,
    "a DNS label in lower case, of at most 40 characters",
  ),
  ownerReferences: is.boolean,
  stateNamespace: namespace,
  cipher: is.rule((value) => is.hasMethods(value, "encrypt", "decrypt"), "a cipher, such as keyCipher(key)"),
  installCrd: is.boolean,
  concurrency: is.positiveInteger,
  resync: period,
  timeout: period,
  backoff: backoffValidator,
  leaseDuration: leaseDurationValidator,
  shutdownGrace: is.duration,
  holder: is.nonEmptyString,
  endpoints: is.object({ port: is.integer, host: is.nonEmptyString }, "port"),
  onEvent: is.func,
  clock: is.clock,
} satisfies is.Validators<OperatorOptions>;

/** What every part of an operator works with. */
export interface Environment {
  cluster: Cluster;
  clock: Clock;
  emit: (event: OperatorEvent) => void;
}

/** Which objects an operator serves, and the names that it puts on them. */
export interface Selection extends Pick<OperatorOptions, "namespaces" | "labels" | "shard"> {
  kind: KindDefinition;
  name: string;
  /** Also the field manager of the operator's writes. */
  finalizer: string;
}

/** The Lease that replicas compete for. Each shard has its own. */
export interface Election {
  name: string;
  namespace: string;
  holder: string;
  duration: number;
}

/** The options of `acquireLease` for the leader of a shard, or of an operator that has none. */
export const leaderLease = (election: Election, shard: string | undefined): Election => ({
  ...election,
  name:
    shard === undefined ? `longshore.leader.${election.name}` : `longshore.shard.${election.name}.${shard}`,
});

export const warn = (emit: Environment["emit"], subject: string, message: string): void =>
  emit({ type: "operator.warning", level: "warning", subject, message });
