import { hostname } from "node:os";
import { is, parseDuration, type Plugin } from "@longshore/core";
import { createEmitter } from "@longshore/core/internal";
import { type Cipher, createStack, memoryState } from "@longshore/engine";
import type { Cluster } from "@longshore/kube";
import { type Backoff, type Clock, systemClock } from "@longshore/waiter";
import { type ChildWatch, childWatchShape } from "./children.js";
import type { OperatorEvent } from "./events.js";
import { keptKeyCipher } from "./key.js";
import { type KindDefinition, kindShape, splitApiVersion } from "./kind.js";
import { type OperatorOptions, optionsShape } from "./options.js";
import type { OperatorProgram } from "./program.js";
import type { StatusCallback } from "./status.js";

/** What a builder has gathered. */
export interface Recipe {
  cluster: Cluster;
  kind: KindDefinition;
  plugins: readonly Plugin[];
  program: OperatorProgram<unknown, readonly Plugin[]>;
  status?: StatusCallback;
  watches: readonly ChildWatch[];
  options: OperatorOptions;
}

/** A recipe that has been checked, with every default filled in and durations in milliseconds. */
export interface Settings
  extends Omit<Recipe, "options">,
    Pick<OperatorOptions, "namespaces" | "labels" | "endpoints" | "installCrd"> {
  name: string;
  finalizer: string;
  stateNamespace: string;
  cipher: Cipher;
  concurrency: number;
  resync: number;
  timeout: number;
  backoff: Backoff;
  leaseDuration: number;
  shutdownGrace: number;
  holder: string;
  clock: Clock;
  emit: (event: OperatorEvent) => void;
}

const recipeShape = is.object(
  {
    cluster: is.rule(
      (value) => is.hasMethods(value, "watch", "apply"),
      "a cluster from `await connectCluster()`",
    ),
    kind: kindShape,
    plugins: is.anything,
    program: is.func,
    status: is.func,
    watches: is.arrayOf(childWatchShape),
    options: optionsShape,
  } satisfies is.Validators<Recipe>,
  "cluster",
  "kind",
  "program",
);

export function settle(recipe: Recipe): Settings {
  is.assert("an operator", recipe, recipeShape);
  const { options, ...parts } = recipe;
  const { cluster, kind, plugins } = parts;
  const { group } = splitApiVersion(kind.apiVersion);
  const {
    name = [kind.kind.toLowerCase(), group].filter(Boolean).join("."),
    stateNamespace = cluster.namespace,
  } = options;
  is.throwIfInvalid("an operator", optionsShape({ name }, "options"));
  // Refuses bad plugins now, and not in the first run.
  createStack({ name, plugins, state: memoryState() });

  return {
    ...parts,
    name,
    stateNamespace,
    finalizer: options.finalizer ?? `longshore.dev/${name}`,
    namespaces: options.namespaces && [...new Set(options.namespaces)],
    labels: options.labels,
    cipher:
      options.cipher ?? keptKeyCipher(cluster, { name: `longshore.key.${name}`, namespace: stateNamespace }),
    installCrd: options.installCrd,
    concurrency: options.concurrency ?? 16,
    resync: parseDuration(options.resync ?? "10m"),
    timeout: parseDuration(options.timeout ?? "30m"),
    backoff: { initial: 500, max: "5m", ...options.backoff },
    leaseDuration: parseDuration(options.leaseDuration ?? "30s"),
    shutdownGrace: parseDuration(options.shutdownGrace ?? "20s"),
    holder: options.holder ?? `${hostname()}_${process.pid}`,
    endpoints: options.endpoints,
    clock: options.clock ?? systemClock,
    emit: createEmitter(options.onEvent),
  };
}
