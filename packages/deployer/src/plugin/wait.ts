import {
  changedPaths,
  type Duration,
  type GenericResource,
  is,
  isPlainObject,
  type ResourceContext,
  type ResourceOptions,
} from "@longshore/core";
import { keyOf, type ObjectRef, refOf, tryWaitFor, type WaitOutcome } from "@longshore/kube";
import { compileCheck } from "@longshore/readiness";
import { targetCluster } from "../actions/options.js";
import { withTimeoutAdvice } from "../objects/errors.js";
import { nestedIssues, lacksObjects, objectCheckValidators } from "../spec/validate.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { ObjectCheck } from "../spec/spec.js";
import { exportIssues, readExports, rereadExports, targetValidator } from "./exports.js";
import { type PluginContext, type Operation, withOperation } from "./context.js";
import { forecastOf } from "./forecast.js";
import { plannedExports, tryDryRun } from "./preview.js";

/** What must hold before a program goes on. The objects' default namespace is the cluster's. */
export interface WaitInput<Exports extends ExportSpecs = ExportSpecs> extends ObjectCheck {
  /** Wait only when this input is new or has changed, and not in every run. */
  once?: boolean;
  /** How long an object may be stuck before the wait fails. Default: 60 s. */
  gracePeriod?: Duration;
  /** How long a new container with no readiness probe must stay up. Default: 5 s; 0 turns it off. */
  stableFor?: Duration;
  /** Default: the plugin's, or 10 minutes. */
  timeout?: Duration;
  /** Look in this one of the plugin's `targets`. */
  target?: string;
  /** Read after the wait. Each needs `from`. */
  exports?: Exports;
}

/** What `kubernetes.wait` gives. */
export interface WaitOutput<Exports extends ExportSpecs = ExportSpecs> {
  /** The objects that were found. */
  objects: ObjectRef[];
  exports: ExportValues<Exports>;
}

/** `kubernetes.wait`. */
export type WaitResource = GenericResource<
  WaitInput,
  WaitInput,
  WaitOutput,
  <const Exports extends ExportSpecs = { [Key in never]: never }>(
    id: string,
    input: WaitInput<Exports>,
    options?: ResourceOptions,
  ) => Promise<WaitOutput<Exports>>
>;

export function waitResource(plugin: PluginContext): WaitResource {
  const wait = (input: WaitInput, context: ResourceContext) =>
    withOperation(plugin, context, input, async (operation): Promise<WaitOutput> => {
      const outcome = await watch(operation, input, Infinity);
      if (outcome.error)
        throw withTimeoutAdvice(
          outcome.error,
          "To skip this wait, remove it from the program. Raise its timeout if it needs longer.",
        );
      return { objects: foundBy(outcome), exports: await readExports(operation, input.exports) };
    });

  return {
    async check(input) {
      const validators: is.Validators<WaitInput> = {
        ...objectCheckValidators,
        once: is.boolean,
        gracePeriod: is.duration,
        stableFor: is.duration,
        timeout: is.duration,
        target: targetValidator(plugin),
        exports: is.anything,
      };
      const issues = is.refined(is.object(validators), lacksObjects)(input, "");
      if (isPlainObject(input)) issues.push(...(await exportIssues(plugin, input.exports, "from")));
      if (issues.length === 0 && input.until)
        issues.push(...(await nestedIssues(compileCheck(input.until), "until")));
      is.throwIfInvalid("a wait", issues);
      return input;
    },
    create: wait,
    dryRun: (input, _prior, context) =>
      tryDryRun(context, input, async () => {
        const sources = await changingExports(plugin, input, context);
        for (const path of sources)
          forecastOf(context)?.doubts.add(`${path} reads an object that an earlier change writes`);
        return {};
      }),
    plan: (input, context) => Promise.resolve(plannedExports(input.exports, context)),
    update: (input, _prior, context) => wait(input, context),

    async diff(input, { input: before, output }, context) {
      const paths = changedPaths(before, input);
      if (!input.once) paths.push(...(await changingExports(plugin, input, context)));
      if (paths.length === 0 && !input.once) {
        // It reads the real cluster, since the objects of a preview's forecast never become ready.
        await withOperation(plugin, { ...context, runKey: undefined }, input, async (operation) => {
          const outcome = await watch({ ...operation, emit: () => undefined }, input, 0);
          if (outcome.error) paths.push("until");
          else
            paths.push(
              ...changedPaths(output, {
                objects: foundBy(outcome),
                exports: await rereadExports(operation, output.exports, input.exports),
              }),
            );
        });
      }
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
  };
}

/** In a preview: the paths of the exports that read an object which an earlier change writes. */
async function changingExports(
  plugin: PluginContext,
  { exports = {} }: WaitInput,
  context: ResourceContext,
): Promise<string[]> {
  const forecast = forecastOf(context);
  if (!forecast?.hasChanges) return [];
  const { namespace: fallback } = await plugin.connect();
  return Object.entries(exports).flatMap(([key, { from, target }]) => {
    if (!from || target !== undefined) return [];
    // Discovery is not needed if the object is tried both as namespaced and as cluster-scoped.
    const scopes = [from.namespace ?? fallback, undefined];
    return scopes.some((namespace) => forecast.affects({ ...from, namespace })) ? `exports.${key}` : [];
  });
}

function watch(operation: Operation, input: WaitInput, timeout: number): Promise<WaitOutcome> {
  const { objects = [], selector, until, gracePeriod, stableFor } = input;
  const { signal, clock, rules, emit: onEvent } = operation;
  const targets = [...objects, ...(selector ? [selector] : [])];
  return tryWaitFor(targetCluster(operation, input.target), targets, {
    until,
    gracePeriod,
    stableFor,
    timeout,
    signal,
    clock,
    rules,
    onEvent,
  });
}

function foundBy({ objects }: WaitOutcome): ObjectRef[] {
  const found = objects.flatMap(({ object, name, ...kind }) =>
    object && name ? [refOf({ ...kind, name })] : [],
  );
  return found.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}
