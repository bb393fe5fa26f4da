import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf } from "@longshore/core/internal";
import { dropInstance, type Instance, priorOf } from "../state/records.js";
import { call } from "./call.js";
import { storeIntent } from "./intent.js";
import { type Run, type Target, warn } from "./run.js";

/** Takes an instance out of the world, unless it is to be retained, and out of state. */
export async function remove(
  run: Run,
  target: Target,
  instance: Instance,
  { superseded = false } = {},
): Promise<void> {
  const { name, resource, record } = target;
  if (instance.pending === "create") {
    if (!record.retainOnDelete && !record.protect) await abandon(run, target, instance, superseded);
    else warn(run, name.address, `Whatever an unfinished creation of ${name.address} left is kept.`);
  } else if (resource.delete && !record.retainOnDelete && instance.drift !== "gone") {
    const interrupted = instance.pending !== undefined;
    await storeIntent(run, name.address, [instance, { pending: "delete" }]);
    await call(run, target, interrupted, (context) => resource.delete?.(priorOf(instance), context));
  }
  dropInstance(record, instance);
  run.ledger.touch(name.address);
}

/** Removes what an unfinished `create` may have left. */
async function abandon(run: Run, target: Target, instance: Instance, superseded: boolean): Promise<void> {
  const { name, resource } = target;
  if (!resource.discard && !resource.delete) return;
  const { input } = priorOf(instance);
  // An input that never worked, such as a misspelt host, must not block its own correction.
  const neverWorked = (error: unknown) =>
    instance.failure === (codeOf(error) ?? "") &&
    (!resource.discard || (superseded && instance.failure !== ""));

  await storeIntent(run, name.address);
  let output: unknown;
  try {
    // Without `discard`, the only way to learn what to delete is to finish creating it.
    output = await call<unknown>(run, target, true, (context) =>
      resource.discard ? resource.discard(input, context) : resource.create(input, context),
    );
  } catch (error) {
    if (run.signal.aborted) throw error;
    if (!neverWorked(error)) throw stillInDoubt(name.address, error);
    const message = `An earlier creation of ${name.address} failed, and clearing up after it failed in the same way, so it is taken to have left nothing: ${messageOf(error)}`;
    return warn(run, name.address, message);
  }
  if (resource.discard) return;
  await storeIntent(run, name.address, [instance, { failure: undefined }]);
  await call(run, target, true, (context) => resource.delete?.({ input, output }, context));
}

function stillInDoubt(address: string, cause: unknown): LongshoreError {
  return new LongshoreError(
    "STACK_IN_DOUBT",
    `Cannot clear up after an unfinished creation of ${address}. Run again, or if it left nothing, forget it with "longshore state forget" or stack.forget(). The cause: ${messageOf(cause)}`,
    { subject: address, retryable: !isLongshoreError(cause) || cause.retryable, cause },
  );
}
