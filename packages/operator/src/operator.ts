import { hostname } from "node:os";
import { is, parseDuration, type Plugin } from "@longshore/core";
import { createEmitter, linkAbort } from "@longshore/core/internal";
import { createStack, memoryState } from "@longshore/engine";
import { type Cluster, groupOf, type Manifest } from "@longshore/kube";
import { systemClock } from "@longshore/waiter";
import {
  type ChildWatch,
  childWatchValidator,
  isBuiltIn,
  type KindDefinition,
  kindValidator,
} from "./config/kind.js";
import { SHARD } from "./config/metadata.js";
import { type Election, type OperatorOptions, optionValidators } from "./config/options.js";
import type { ControllerConfig } from "./controller/controller.js";
import { generateCrd } from "./manifests/crd.js";
import { generateRbac, type RbacOptions } from "./manifests/rbac.js";
import type { OperatorProgram } from "./reconcile/context.js";
import type { ReconcileResult } from "./reconcile/reconcile.js";
import { secretKeyCipher } from "./reconcile/state.js";
import type { ReplicaConfig } from "./server/replica.js";
import type { StatusCallback } from "./status/status.js";

/** A controller for one kind. */
export interface Operator<Outputs = unknown> {
  /**
   * Waits to be the leader, and then serves until the signal fires, or with no signal until SIGTERM or SIGINT.
   * Rejects with `KUBE_LEASE_LOST` if it loses the Lease. Either way, all of its runs have ended by then.
   */
  run(options?: { signal?: AbortSignal }): Promise<void>;
  /**
   * One run of one object, for a loop of your own in place of `run`. The object is read afresh under a Lease of its
   * own, so only its name and namespace count. Rejects with `OPERATOR_TERMINAL` if trying again cannot help.
   */
  reconcile(
    object: { metadata?: { name?: string; namespace?: string } },
    options?: { signal?: AbortSignal },
  ): Promise<ReconcileResult<Outputs>>;
  /** The kind's CustomResourceDefinition, from its schema. */
  crd(): Manifest;
  /** A ServiceAccount, and roles and bindings that give it what the operator needs. */
  rbac(options: RbacOptions): Manifest[];
}

/** The controllers of several kinds, which run in one process under one Lease. */
export interface CombinedOperator extends Pick<Operator, "run" | "rbac"> {
  /** The CustomResourceDefinitions of the kinds that are not built in. */
  crds(): Manifest[];
}

/**
 * What combined operators share. Each defaults to the first operator's. `name` names only the Lease and the roles,
 * and `onEvent` gets the events of all.
 */
export type CombineOptions = Pick<
  OperatorOptions,
  "name" | "holder" | "leaseDuration" | "shutdownGrace" | "endpoints" | "onEvent"
>;

/** What a builder has gathered. */
export interface OperatorDefinition {
  cluster: Cluster;
  kind: KindDefinition;
  plugins: readonly Plugin[];
  program: OperatorProgram<unknown, readonly Plugin[]>;
  status?: StatusCallback;
  watches: readonly ChildWatch[];
  options: OperatorOptions;
}

const definitions = new WeakMap<object, OperatorDefinition>();

const definitionValidator = is.object(
  {
    cluster: is.rule(
      (value) => is.hasMethods(value, "watch", "apply"),
      "a cluster from `await connectCluster()`",
    ),
    kind: kindValidator,
    plugins: is.anything,
    program: is.func,
    status: is.func,
    watches: is.arrayOf(childWatchValidator),
    options: is.object(optionValidators),
  } satisfies is.Validators<OperatorDefinition>,
  "cluster",
  "kind",
  "program",
);
const callValidator = is.object({ signal: is.signal });
const strings = is.arrayOf(is.string);
const ruleValidator = is.object(
  { apiGroups: strings, resources: strings, verbs: strings, resourceNames: strings },
  "apiGroups",
  "resources",
  "verbs",
);
const rbacValidator = is.object(
  { serviceAccount: is.nonEmptyString, rules: is.arrayOf(ruleValidator) },
  "serviceAccount",
);

export function createOperator(definition: OperatorDefinition): Operator {
  is.assert("an operator", definition, definitionValidator);
  const name = operatorName(definition);
  is.throwIfInvalid("an operator", optionValidators.name(name, "options.name"));
  // Bad plugins, or a schema that gives no CRD, are an error now and not in the first run.
  createStack({ name, plugins: definition.plugins, state: memoryState() });
  if (definition.options.installCrd) generateCrd(definition.kind);

  const replica = configureReplica([definition], {});
  const operator: Operator = {
    ...replicaMethods(replica),
    async reconcile(object, options = {}) {
      is.assert("reconcile", options, callValidator);
      is.throwIfInvalid(
        "reconcile",
        is.nonEmptyString((object as typeof object | undefined)?.metadata?.name, "metadata.name"),
      );
      const { reconcileOnce } = await import("./reconcile/reconcile.js");
      return reconcileOnce(
        replica.controllers[0] as ControllerConfig,
        object.metadata as { name: string },
        options.signal,
      );
    },
    crd: () => generateCrd(definition.kind),
  };
  definitions.set(operator, definition);
  return operator;
}

/** Runs several operators in one process, under one Lease, with one set of endpoints, watches and RBAC rules. */
export function combineOperators(
  operators: readonly Operator[],
  options: CombineOptions = {},
): CombinedOperator {
  const { name, holder, leaseDuration, shutdownGrace, endpoints, onEvent } = optionValidators;
  const isOperator = is.rule((value) => definitions.has(value as object), "an operator from build()");
  is.throwIfInvalid("combineOperators", [
    ...is.refined(is.arrayOf(isOperator), whyNotCombinable)(operators, "operators"),
    ...is.object({ name, holder, leaseDuration, shutdownGrace, endpoints, onEvent })(options, "options"),
  ]);
  const all = operators.map((operator) => definitions.get(operator)) as [
    OperatorDefinition,
    ...OperatorDefinition[],
  ];
  return {
    ...replicaMethods(configureReplica(all, options)),
    crds: () => all.flatMap(({ kind }) => (isBuiltIn(kind) ? [] : generateCrd(kind))),
  };
}

function whyNotCombinable(operators: Operator[]): string | false {
  const all = operators.flatMap((operator) => definitions.get(operator) ?? []);
  const distinct = (read: (definition: OperatorDefinition) => unknown) => new Set(all.map(read)).size;
  if (all.length === 0) return "expected at least one";
  if (distinct(operatorName) < all.length) return "two have the same name; give each its own";
  if (distinct(({ cluster }) => cluster) > 1) return "expected all to use the same cluster connection";
  return (
    distinct(({ options }) => options.shard) > 1 &&
    "expected all to have the same shard, since they share a Lease"
  );
}

const operatorName = ({ kind, options }: OperatorDefinition) =>
  options.name ?? [kind.kind.toLowerCase(), groupOf(kind)].filter(Boolean).join(".");

function configureReplica(
  all: readonly [OperatorDefinition, ...OperatorDefinition[]],
  shared: CombineOptions,
): ReplicaConfig {
  const [first] = all;
  const { cluster, options } = first;
  const election = {
    name: shared.name ?? operatorName(first),
    namespace: options.stateNamespace ?? cluster.namespace,
    holder: shared.holder ?? options.holder ?? `${hostname()}_${process.pid}`,
    duration: parseDuration(shared.leaseDuration ?? options.leaseDuration ?? "30s"),
  };
  const listeners = new Set([shared.onEvent, ...all.map((each) => each.options.onEvent)]);
  return {
    env: { cluster, clock: options.clock ?? systemClock, emit: createEmitter(...listeners) },
    election,
    shard: options.shard,
    endpoints: shared.endpoints ?? options.endpoints,
    shutdownGrace: parseDuration(shared.shutdownGrace ?? options.shutdownGrace ?? "20s"),
    controllers: all.map((definition) => configureController(definition, election, shared.onEvent)),
  };
}

function configureController(
  definition: OperatorDefinition,
  election: Election,
  onEvent: OperatorOptions["onEvent"],
): ControllerConfig {
  const { cluster, kind, plugins, program, status, watches, options } = definition;
  const { shard, stateNamespace: namespace = cluster.namespace } = options;
  const name = operatorName(definition);
  return {
    env: {
      cluster,
      clock: options.clock ?? systemClock,
      emit: createEmitter(...new Set([onEvent, options.onEvent])),
    },
    election,
    selection: {
      kind,
      name,
      shard,
      finalizer: options.finalizer ?? `longshore.dev/${name}`,
      namespaces: options.namespaces && [...new Set(options.namespaces)],
      labels: options.labels ?? (shard === undefined ? undefined : { [SHARD]: shard }),
    },
    state: {
      name,
      namespace,
      cipher: options.cipher ?? secretKeyCipher(cluster, { name: `longshore.key.${name}`, namespace }),
    },
    program: {
      run: program,
      plugins,
      status,
      ownerReferences: options.ownerReferences ?? false,
      timeout: parseDuration(options.timeout ?? "30m"),
      resync: parseDuration(options.resync ?? "10m"),
    },
    queue: {
      concurrency: options.concurrency ?? 16,
      backoff: { initial: 500, max: "5m", ...options.backoff },
    },
    watches,
    installCrd: options.installCrd ?? false,
  };
}

function replicaMethods(replica: ReplicaConfig): Pick<Operator, "run" | "rbac"> {
  return {
    async run(options = {}) {
      is.assert("run", options, callValidator);
      const stop = options.signal ? linkAbort(options.signal) : onProcessSignals();
      try {
        await (await import("./server/replica.js")).runReplica(replica, stop.signal);
      } finally {
        stop.release();
      }
    },
    rbac(options) {
      is.assert("rbac", options, rbacValidator);
      return generateRbac(replica.controllers, replica.election, options);
    },
  };
}

/** The first signal stops the operator. The listeners then go, so that a second one ends the process. */
function onProcessSignals(): { signal: AbortSignal; release: () => void } {
  const { signal, abort } = linkAbort();
  const release = () => void process.off("SIGTERM", stop).off("SIGINT", stop);
  function stop(name: string): void {
    release();
    abort(`it got ${name}`);
  }
  process.on("SIGTERM", stop).on("SIGINT", stop);
  return { signal, release };
}
