// Everything that the engine deletes goes through `remove`, as a change of its own.
import { holdsPlaceholder, isLongshoreError, LongshoreError, messageOf, secret } from "@longshore/core";
import { codeOf, groupBy, runCheck, throwIfAborted } from "@longshore/core/internal";
import { parseAddress } from "../address.js";
import { dryRunDelete } from "../plan/dry-run.js";
import {
  askIdentity,
  findTwins,
  isRetained,
  planRemoval,
  type Removal,
  type TrackedInstance,
} from "../plan/ownership.js";
import type { AnyResource } from "../plugins.js";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import { storeIntent } from "../run/intent.js";
import { fail, mustStop, type Run, warn } from "../run/run.js";
import { wrapMatches } from "../state/codec.js";
import { dropInstance, type Instance, instancesOf, isFinished, priorOf } from "../state/records.js";
import type { Pass } from "./pass.js";
import { announce, perform } from "./perform.js";

/** Stands in for the kind of a retained resource whose plugin has left the stack. */
const NO_METHODS = {} as AnyResource;

/**
 * Deletes what the program did not declare and what was replaced: the highest rank first, and each rank in parallel.
 * Gives the addresses that a failure kept it from.
 */
export async function prune(run: Run, pass: Pass): Promise<string[]> {
  const unwanted: TrackedInstance[] = [];
  run.state.records.forEach((record, address) => {
    const wanted = pass.declared.has(address) || pass.successors.has(address);
    if ((wanted && !record.replaced) || !run.isTarget(address)) return;
    if (!wanted && record.protect && instancesOf(record).length > 0)
      return fail(run, address, isProtected(address));
    const name = parseAddress(address);
    const resource = run.plugins.resource(name) ?? NO_METHODS;
    for (const instance of (wanted ? record.replaced : instancesOf(record)) ?? [])
      unwanted.push({ name, resource, record, instance });
  });
  const left = () =>
    unwanted
      .filter(({ record, instance }) => instancesOf(record).includes(instance))
      .map(({ name }) => name.address);
  if (unwanted.length === 0 || mustStop(run)) return left();

  for (const tracked of unwanted) {
    const { name, instance } = tracked;
    if (!isRetained(tracked)) run.leaving.add(instance);
    if (isRetained(tracked) || instance.found) run.leftInPlace.set(instance, name.address);
  }
  const twinsOf = await findTwins(run);
  if (pass.skipped.length > 0) await refuseIfStillDeclared(run, pass, unwanted);
  for (const [, peers] of [...groupBy(unwanted, ({ instance }) => instance.rank)].sort(([a], [b]) => b - a)) {
    // What a surviving resource may depend on must survive too.
    if (mustStop(run)) break;
    const removals = new Map<Instance, Promise<void>>();
    for (const tracked of peers) {
      // Two resources that stand for one external resource must not work on it at the same time.
      const earlier = twinsOf(tracked).flatMap(({ instance }) => removals.get(instance) ?? []);
      const removal = Promise.all(earlier)
        .then(() =>
          run.limit(
            async () => remove(run, pass, tracked, await planRemoval(run, tracked, twinsOf)),
            run.signal,
          ),
        )
        .catch((error: unknown) => {
          if (error !== run.signal.reason) fail(run, tracked.name.address, error);
        });
      removals.set(tracked.instance, removal);
    }
    await Promise.all(removals.values());
    throwIfAborted(run.signal);
  }
  return left();
}

/** State does not know what a new resource that is not a target stands for, so its declaration is asked. */
async function refuseIfStillDeclared(
  run: Run,
  { skipped, untargeted }: Pass,
  unwanted: readonly TrackedInstance[],
): Promise<void> {
  const kinds = new Set(unwanted.map(({ resource }) => resource));
  const plugins = new Set(
    unwanted.flatMap(({ name, resource }) => (resource.dryRunDelete ? name.plugin : [])),
  );
  const declared: TrackedInstance[] = [];
  for (const { name, input: given } of skipped) {
    const resource = run.plugins.resource(name);
    if (!resource?.identity || !(kinds.has(resource) || plugins.has(name.plugin))) continue;
    let input: unknown;
    try {
      input = await runCheck(resource, given, name.address);
    } catch (error) {
      // One of another kind may need a file that a resource which is no target would write.
      if (kinds.has(resource)) throw error;
      continue;
    }
    run.secrets.add(input);
    untargeted.push({ name, input });
    if (!kinds.has(resource)) continue;
    const tracked: TrackedInstance = {
      name,
      resource,
      record: {},
      instance: { input, rank: 0, pending: "create" },
    };
    tracked.instance.identity = await askIdentity(run, tracked);
    declared.push(tracked);
  }
  const twinsOf = await findTwins(run, declared);
  for (const tracked of unwanted) {
    const { address } = tracked.name;
    const twin = twinsOf(tracked).find((other) => declared.includes(other));
    if (!twin) continue;
    const message = `Did not delete ${address}, since ${twin.name.address} now declares the same external resource and is not a target. Target both.`;
    fail(run, address, new LongshoreError("STACK_REFUSED", message, { subject: address }));
  }
}

/** Announces a removal, and unless this is a preview, carries it out. */
export async function remove(
  run: Run,
  pass: Pass,
  tracked: TrackedInstance,
  removal: Removal,
): Promise<void> {
  const { assumptions, replaced } = pass;
  const change =
    run.preview && assumptions.made() ? { ...removal.change, assumed: true as const } : removal.change;
  const listed = !replaced.has(tracked.instance);
  const untargeted = pass.untargeted
    .filter(({ name }) => name.plugin === tracked.name.plugin)
    .map(({ name: { kind, id }, input }) => ({ kind, id, input, leaving: false, untargeted: true }));
  const isShown = listed && run.preview;
  const looks =
    change.action === "delete" && (isShown || pass.planHook !== undefined || untargeted.length > 0);
  const detailed = looks ? await dryRunDelete(run, tracked, change, untargeted) : change;
  checkAgainstPlan(run, pass, tracked, detailed);
  if (isShown) announce(run, detailed);
  const work = () => carryOut(run, pass, tracked, removal);
  await (run.preview ? work() : perform(run, change, tracked.instance.input, work, { listed }));
}

/** Also for the old half of a replacement, since the plan may have retained it. */
export function checkAgainstPlan(
  { secrets }: Run,
  { planHook, assumptions }: Pass,
  { instance }: TrackedInstance,
  change: ResourceChange,
): void {
  // Without the key, what was stored encrypted is a placeholder.
  const input = wrapMatches(
    instance.input,
    (leaf) => typeof leaf === "string" && holdsPlaceholder(leaf),
    secret,
  );
  planHook?.(change, { declared: input, checked: input, assumed: false }, { secrets, assumptions });
}

/**
 * Takes an external resource out of state, and out of the world if it is to be deleted. A preview does only the first.
 */
export async function carryOut(
  run: Run,
  pass: Pass,
  tracked: TrackedInstance,
  { change, warning, heirs }: Removal,
): Promise<void> {
  const { name, resource, record, instance } = tracked;
  if (warning) warn(run, name.address, warning);
  if (change.action === "delete" && !run.preview) {
    if (!isFinished(instance)) await discard(run, tracked, { superseded: pass.declared.has(name.address) });
    else if (resource.delete && instance.drift !== "gone") {
      const interrupted = instance.pending !== undefined;
      await storeIntent(run, name.address, [instance, { pending: "delete" }]);
      await call(run, tracked, { instance, interrupted }, (context) =>
        resource.delete?.(priorOf(instance), context),
      );
    }
  }
  for (const heir of heirs) {
    heir.instance.found = isFinished(heir.instance) ? undefined : false;
    run.state.touch(heir.name.address);
  }
  dropInstance(record, instance);
  run.state.touch(name.address);
}

/** Removes what an unfinished `create` may have left. */
async function discard(
  run: Run,
  tracked: TrackedInstance,
  { superseded }: { superseded: boolean },
): Promise<void> {
  const { name, resource, instance } = tracked;
  if (!resource.discard && !resource.delete) return;
  const { input } = priorOf(instance);
  // An input that never worked, such as a mistyped host, must not block its own correction.
  const neverWorked = (error: unknown) =>
    !resource.find &&
    instance.failure === (codeOf(error) ?? "") &&
    (!resource.discard || (superseded && instance.failure !== ""));

  await storeIntent(run, name.address);
  let output: unknown;
  try {
    output = await call<unknown>(run, tracked, { instance }, (context) => {
      if (resource.discard) return resource.discard(input, context);
      // Without `find` either, the only way to learn what to delete is to finish creating it.
      return resource.find ? resource.find(input, context) : resource.create(input, context);
    });
  } catch (error) {
    if (run.signal.aborted) throw error;
    if (!neverWorked(error)) throw stillInDoubt(name.address, error);
    const message = `An earlier creation of ${name.address} failed, and cleaning up after it failed in the same way, so it is taken to have left nothing: ${messageOf(error)}`;
    return warn(run, name.address, message);
  }
  if (resource.discard || (resource.find && output === undefined)) return;
  await storeIntent(run, name.address, [instance, { failure: undefined }]);
  await call(run, tracked, { instance }, (context) => resource.delete?.({ input, output }, context));
}

function stillInDoubt(address: string, cause: unknown): LongshoreError {
  return new LongshoreError(
    "STACK_IN_DOUBT",
    `Cannot clean up after an unfinished creation of ${address}. Run again, or if it left nothing, forget it with "longshore state forget" or stack.forget(). The cause: ${messageOf(cause)}`,
    { subject: address, retryable: !isLongshoreError(cause) || cause.retryable, cause },
  );
}

function isProtected(address: string): LongshoreError {
  return new LongshoreError(
    "STACK_PROTECTED",
    `${address} is protected, so nothing was deleted. To delete it, first run "up" with it declared without "protect".`,
    { subject: address },
  );
}
