// Which external resources a stack may delete: those that it is proven to have made, and that no other resource has.
import { groupBy } from "@longshore/core/internal";
import { parseAddress } from "../address.js";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import type { Run, Subject } from "../run/run.js";
import { type Instance, instancesOf, isFinished, priorOf } from "../state/records.js";

/** A stored instance, with the resource that it belongs to. */
export interface TrackedInstance extends Subject {
  readonly instance: Instance;
}

/** How an external resource leaves state. */
export interface Removal {
  readonly change: ResourceChange & { action: "delete" | "forget" };
  /** Says what stays, and how to remove it. */
  readonly warning?: string;
  /**
   * The instances of other resources that stand for the same external resource, and get the proof that the stack made
   * it.
   */
  readonly heirs: readonly TrackedInstance[];
}

/** Gives the other stored instances that have the same identity. */
export type TwinLookup = (tracked: TrackedInstance) => readonly TrackedInstance[];

const identities = new WeakMap<Instance, string | undefined>();

/** Asks the kind what an input names now. For an unfinished creation that may need a server, and may fail. */
export function askIdentity(
  run: Run,
  { instance, ...subject }: TrackedInstance,
): Promise<string | undefined> {
  const { input, output } = priorOf(instance);
  return call(run, subject, { instance }, (context) => subject.resource.identity?.(input, context, output));
}

/** Indexes all of state by identity, with any `others`. It does no I/O. */
export async function findTwins(run: Run, others: readonly TrackedInstance[] = []): Promise<TwinLookup> {
  const instances = [...others];
  for (const [address, record] of run.state.records) {
    const name = parseAddress(address);
    const resource = run.plugins.resource(name);
    if (resource?.identity)
      for (const instance of instancesOf(record)) instances.push({ name, resource, record, instance });
  }
  for (const tracked of instances) {
    const { instance } = tracked;
    if (!isFinished(instance)) identities.set(instance, instance.identity);
    else if (!identities.has(instance)) identities.set(instance, await askIdentity(run, tracked));
  }
  function keyOf({ name, instance }: TrackedInstance): string | undefined {
    const identity = identities.get(instance);
    return (
      identity &&
      (/^[a-z][\w+.-]*:\/\//.test(identity) ? identity : `${name.plugin}.${name.kind}:${identity}`)
    );
  }
  const groups = groupBy(instances, keyOf);
  groups.delete(undefined);
  return (tracked) =>
    groups.get(keyOf(tracked))?.filter(({ instance }) => instance !== tracked.instance) ?? [];
}

/** Whether state holds the proof that the stack made it. A kind without `find` has no means to prove it, and needs none. */
export function hasProof({ resource, instance }: TrackedInstance): boolean {
  if (isFinished(instance)) return instance.found !== true && !ownsNothing({ resource, instance });
  if (!resource.find || instance.found === false) return true;
  return instance.checkpoint !== undefined && resource.discard !== undefined;
}

/** By the kind's own proof. An unfinished update may have made a part that its output does not have yet. */
const ownsNothing = ({ resource, instance }: Pick<TrackedInstance, "resource" | "instance">): boolean =>
  isFinished(instance) && instance.checkpoint === undefined && resource.owns?.(priorOf(instance)) === false;

/** Whether the options of its resource keep an external resource when the resource goes. */
export const isRetained = ({ record, instance }: Pick<TrackedInstance, "record" | "instance">): boolean =>
  record.retainOnDelete === true || (record.protect === true && !isFinished(instance));

/** Decides whether an external resource that is no longer wanted is deleted or only forgotten. It changes nothing. */
export async function planRemoval(run: Run, tracked: TrackedInstance, twinsOf: TwinLookup): Promise<Removal> {
  const { name, resource, record, instance } = tracked;
  const twins = twinsOf(tracked);
  const superseded = instance !== record.current && isFinished(instance);
  const usual = superseded ? "replaced" : instance.pending && "interrupted";
  const removal = (
    action: "delete" | "forget",
    reason: ResourceChange["reason"],
    warning?: string,
  ): Removal => ({
    change: { ...name, action, paths: [], fields: [], ...(reason && { reason }) },
    warning,
    heirs:
      reason === "shared" && (isFinished(instance) ? !instance.found : instance.found === false) ? twins : [],
  });

  if (isRetained(tracked)) {
    const warning = `Whatever an unfinished creation of ${name.address} left is kept, since it has "${record.protect ? "protect" : "retainOnDelete"}".`;
    return removal("forget", usual, isFinished(instance) ? undefined : warning);
  }
  if (instance.drift === "gone" || !(resource.delete ?? resource.discard)) return removal("delete", usual);
  if (twins.some((twin) => !run.leaving.has(twin.instance))) return removal("forget", "shared");
  if (hasProof(tracked) && !(await hasMoved(run, tracked))) return removal("delete", usual);
  // Another resource of this run deletes it, with proof.
  if (twins.some(hasProof)) return removal("forget", "shared");

  const what = identities.get(instance) ?? `the external resource of ${name.address}`;
  const why =
    instance.found || ownsNothing(tracked)
      ? `it existed before ${name.address} was created`
      : `nothing proves that ${name.address} made it`;
  const remedy =
    'To remove it, delete it by hand, or declare it with the option "adopt", run up, and remove it from the program again';
  return removal("forget", "unproven", `Leaving ${what} in place, since ${why}. ${remedy}.`);
}

/**
 * The proof is about what an input named then. A default, such as the kubeconfig's namespace, may name another external
 * resource now.
 */
async function hasMoved(run: Run, tracked: TrackedInstance): Promise<boolean> {
  const { instance } = tracked;
  if (instance.identity === undefined || instance.checkpoint !== undefined) return false;
  // If the server cannot be reached, the deletion fails too, and says why.
  return (await askIdentity(run, tracked).catch(() => instance.identity)) !== instance.identity;
}
