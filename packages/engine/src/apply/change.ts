// Creating and updating: intent, side effect, result.
import { isLongshoreError, type ResourceContext } from "@longshore/core";
import { codeOf, sameValue, snapshot } from "@longshore/core/internal";
import { type Decision, lookUp, takesOver } from "../plan/decide.js";
import { call } from "../run/call.js";
import { storeIntent } from "../run/intent.js";
import type { Declared, Run } from "../run/run.js";
import {
  dropInstance,
  type Instance,
  instancesOf,
  isFinished,
  priorOf,
  type ResourceRecord,
} from "../state/records.js";

/** Carries out a decision, once what had to be removed first is gone. */
export async function applyChange(
  run: Run,
  declared: Declared,
  decision: Decision,
  rank: number,
): Promise<void> {
  const { name, resource, record, input } = declared;
  const { reuse } = decision;
  const write =
    reuse && isFinished(reuse)
      ? update(run, declared, reuse, decision.inDoubt)
      : create(run, declared, decision, rank);
  const { output, found } = await write;
  run.secrets.add(output);
  const foreign = found && resource.find && !takesOver(declared);
  record.current = {
    input,
    output: snapshot(output, name.address, "output"),
    rank,
    ...(foreign && { found }),
  };
  run.state.touch(name.address);
}

interface Written {
  output: unknown;
  /** It was there before the stack began to create it. */
  found: boolean | undefined;
}

/** The edit that makes `instance` the current one of its resource. */
export function promote({ resource, record }: Declared, instance: Instance): Partial<ResourceRecord> {
  // With nothing to call for it, there is no reason to come back to an old one.
  const others = instancesOf(record).filter(
    (old) =>
      old !== instance &&
      (resource.delete !== undefined || (!isFinished(old) && resource.discard !== undefined)),
  );
  return { current: instance, replaced: others.length > 0 ? others : undefined };
}

async function update(
  run: Run,
  declared: Declared,
  instance: Instance,
  interrupted = false,
): Promise<Written> {
  const { name, resource, record, input } = declared;

  await storeIntent(
    run,
    name.address,
    [record, promote(declared, instance)],
    [instance, { pending: "update", failure: undefined }],
  );
  const given = snapshot(input, name.address, "input");
  const output = await write(run, declared, instance, interrupted, (context) =>
    // A kind without `update` gets here to take back a replaced external resource, or to adopt one.
    resource.update
      ? resource.update(given, priorOf(instance), context)
      : instance.found
        ? instance.output
        : resource.create(given, context),
  );
  return { output, found: instance.found };
}

async function create(
  run: Run,
  declared: Declared,
  { reuse, inDoubt = false, identity, lookup }: Decision,
  rank: number,
): Promise<Written> {
  const { name, resource, record, input } = declared;
  const copy = () => snapshot(input, name.address, "input");
  const { found: existing, checkpoint: proposed } =
    lookup ??
    (reuse?.found !== false && resource.find ? await lookUp(run, declared, reuse) : { found: undefined });
  if (declared.adopt && existing !== undefined && !reuse) {
    return update(run, declared, {
      input,
      output: snapshot(existing, name.address, "output"),
      rank,
      found: true,
    });
  }

  const instance: Instance = reuse ?? { input, rank };
  const earlierFailure = instance.failure;
  const looked = resource.find && existing !== undefined;
  // What an earlier attempt meets may be its own work, so that settles nothing. If it has gone, this attempt makes it.
  const found = reuse && looked ? reuse.found : looked;
  const isForeign = () => found === true && !takesOver(declared) && instance.checkpoint === undefined;
  // With `find`, only an attempt at this very external resource can have made it.
  const attempted = resource.find ? reuse !== undefined : inDoubt;
  // Stored with the intent, it saves `create` a write.
  const early = reuse || looked ? undefined : proposed;
  run.secrets.add(early);
  const undoIntent = await storeIntent(
    run,
    name.address,
    [record, promote(declared, instance)],
    [
      instance,
      {
        input,
        pending: "create",
        identity,
        found,
        failure: undefined,
        ...(early !== undefined && { checkpoint: early }),
      },
    ],
  );

  async function madeNothing(error: unknown): Promise<boolean> {
    if (isForeign()) return true;
    // Only a checkpoint that `create` has saved itself says that a side effect has begun.
    if (reuse || (instance.checkpoint !== undefined && instance.checkpoint !== early)) return false;
    if (isLongshoreError(error, "STACK_ALREADY_EXISTS") || found === true) return true;
    // After a timeout or a lost connection, a request may yet arrive.
    if (found !== false || (isLongshoreError(error) && (error.retryable || error.code === "TIMEOUT")))
      return false;
    return lookUp(run, declared, instance).then(
      (left) => left.found === undefined,
      () => false,
    );
  }

  try {
    const output = await write(run, declared, instance, attempted && !isForeign(), (context) =>
      resource.create(copy(), context),
    );
    return { output, found: found ?? looked };
  } catch (error) {
    if (run.signal.aborted) throw error;
    if (await madeNothing(error)) {
      // Left in doubt, another's external resource could be taken over or deleted by the next run.
      undoIntent();
      if (reuse) dropInstance(record, reuse);
    } else if (!isLongshoreError(error, "TIMEOUT") && (!reuse || earlierFailure === (codeOf(error) ?? ""))) {
      instance.failure = codeOf(error) ?? "";
      run.state.touch(name.address);
    }
    throw error;
  }
}

/** Calls `create` or `update`, with the means to save checkpoints. */
function write(
  run: Run,
  declared: Declared,
  instance: Instance,
  interrupted: boolean,
  method: (context: ResourceContext) => unknown,
): Promise<unknown> {
  const { address } = declared.name;
  // The checkpoint that the call starts with was stored with its intent.
  let isStored = true;
  async function saveCheckpoint(value: unknown): Promise<void> {
    run.secrets.add(value);
    const checkpoint = snapshot(value, address, "checkpoint");
    if (isStored && sameValue(instance.checkpoint, checkpoint)) instance.checkpoint = checkpoint;
    else {
      isStored = false;
      await storeIntent(run, address, [instance, { checkpoint }]);
    }
  }
  return call(run, declared, { instance, interrupted, saveCheckpoint }, method);
}
