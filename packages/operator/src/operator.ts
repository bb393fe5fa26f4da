import { is } from "@longshore/core";
import { linkAbort } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { crdOf } from "./crd.js";
import { type RbacOptions, rbacOf } from "./rbac.js";
import type { ReconcileResult } from "./reconcile.js";
import { type Recipe, settle } from "./settings.js";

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

const callShape = is.object({ signal: is.signal });
const texts = is.arrayOf(is.rule((value) => typeof value === "string", "a string"));
const ruleShape = is.object(
  { apiGroups: texts, resources: texts, verbs: texts, resourceNames: texts },
  "apiGroups",
  "resources",
  "verbs",
);

export function createOperator(recipe: Recipe): Operator {
  const settings = settle(recipe);
  // A schema that makes no CRD is an error now, and not on becoming the leader.
  if (settings.installCrd) crdOf(settings.kind);

  return {
    async run(options = {}) {
      is.assert("run", options, callShape);
      const stop = options.signal ? linkAbort(options.signal) : onProcessSignals();
      try {
        await (await import("./run.js")).runOperator(settings, stop.signal);
      } finally {
        stop.release();
      }
    },
    async reconcile(object, options = {}) {
      is.assert("reconcile", options, callShape);
      is.throwIfInvalid(
        "reconcile",
        is.nonEmptyString((object as typeof object | undefined)?.metadata?.name, "metadata.name"),
      );
      const { reconcileAlone } = await import("./reconcile-alone.js");
      return reconcileAlone(settings, object.metadata as { name: string }, options.signal);
    },
    crd: () => crdOf(settings.kind),
    rbac(options) {
      is.assert(
        "rbac",
        options,
        is.object({ serviceAccount: is.nonEmptyString, rules: is.arrayOf(ruleShape) }, "serviceAccount"),
      );
      return rbacOf(settings, options);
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
