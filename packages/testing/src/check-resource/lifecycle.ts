import {
  changedPaths,
  holdsPlaceholder,
  isLongshoreError,
  isPlainObject,
  messageOf,
  type Prior,
  type Resource,
  type ResourceContext,
} from "@longshore/core";
import { runCheck, runDiff, sameValue, snapshot, throwIfAborted } from "@longshore/core/internal";
import type { CheckResourceOptions } from "./types.js";
import type { Harness } from "./harness.js";

const AGAIN = { interrupted: true };
const copy = <T>(value: T) => snapshot(value, "The input", "input");

/** Goes on after a wrong answer. A method that throws ends it, and what it threw is returned. */
export async function runLifecycle<Input, Checked, Output>(
  resource: Resource<Input, Checked, Output>,
  options: CheckResourceOptions<Input, Output>,
  { begin, violate, addSecrets, call, ask, watch, forgetCheckpoint }: Harness,
): Promise<unknown> {
  type Created = Prior<Checked, Output>;
  const existing = new Set<Created>();

  const read = (created: Created) => ask("read", (context) => resource.read?.(copy(created), context));
  const find = (input: Checked) => ask("find", (context) => resource.find?.(copy(input), context));
  const identity = (input: Checked, output?: Output) =>
    ask("identity", (context) => resource.identity?.(copy(input), context, copy(output)));
  const diff = (input: Checked, created: Created) =>
    ask("diff", (context) => runDiff(resource, copy(input), copy(created), context));

  async function check(input: Input): Promise<Checked> {
    addSecrets(input);
    const once = () => ask("check", () => runCheck(resource, input, "the resource"));
    const checked = await once();
    addSecrets(checked);
    const paths = changedPaths(checked, await once(), "input");
    if (paths.length > 0) violate(`check gave two answers for one input, at ${paths.join(", ")}.`);
    return checked;
  }

  async function refuse(input: unknown): Promise<void> {
    try {
      await runCheck(resource, input as Input, "the resource");
      violate(`check accepted invalid[${options.invalid?.indexOf(input) ?? 0}].`);
    } catch (error) {
      if (isLongshoreError(error, "INVALID_INPUT")) return;
      violate(
        `check must throw invalidInput(), with the path of each problem, but threw: ${messageOf(error)}`,
      );
    }
  }

  /** Runs a `create` or an `update`, and holds its output against what `plan` promised. */
  async function write(
    input: Checked,
    method: (context: ResourceContext) => Promise<Output>,
    how: object,
    prior?: Created,
  ) {
    const planned: unknown = await ask("plan", (context) => resource.plan?.(copy(input), context));
    await ask("dryRun", (context) => resource.dryRun?.(copy(input), prior && copy(prior), context));
    const named = prior ? await identity(prior.input, prior.output) : await identity(input);
    if (how !== AGAIN) forgetCheckpoint();
    const created = { input, output: await call(method, how) };
    if (named !== (await identity(input, created.output)))
      violate("identity names another external resource once it has the output.");
    for (const [key, value] of Object.entries(isPlainObject(planned) ? planned : {})) {
      const actual: unknown = Reflect.get(Object(created.output) as object, key);
      if (!holdsPlaceholder(value) && !sameValue(value, actual))
        violate(`plan promised a "${key}" that the real output does not have.`);
    }
    existing.add(created);
    return created;
  }

  const create = (input: Checked, how = {}) =>
    write(input, (context) => resource.create(copy(input), context), how);

  async function update(input: Checked, prior: Created, how = {}): Promise<Created> {
    const method = (context: ResourceContext) => resource.update?.(copy(input), copy(prior), context);
    const before = [...existing];
    const created = await write(input, async (context) => (await method(context)) as Output, how, prior);
    for (const old of before) existing.delete(old);
    return created;
  }

  async function remove(created: Created, how = {}): Promise<void> {
    await call((context) => resource.delete?.(copy(created), context), how);
    existing.delete(created);
  }

  /** A run straight after a change must find nothing to do. */
  async function expectNoChange(created: Created, ifGone = "read says that it is gone."): Promise<Created> {
    const { action, paths } = await diff(created.input, created);
    if (action !== "same") violate(`diff says "${action}" (${paths.join(", ")}) for the input just applied.`);
    if (!resource.read) return created;
    const live = await read(created);
    const drift = changedPaths(created.output, live, "output");
    if (live === undefined && created.output !== undefined) violate(ifGone);
    else if (drift.length > 0) violate(`read reports drift where there is none, at ${drift.join(", ")}.`);
    return created;
  }

  async function expectGone(created: Created, leftovers: () => Promise<string | undefined>): Promise<void> {
    if ((await read(created)) !== undefined)
      violate("read still finds it. It must give undefined once it is gone.");
    const left = await leftovers();
    if (left) violate(`the world is not as it was before create, at ${left}.`);
  }

  async function repair(created: Created): Promise<Created> {
    await options.tamper?.(copy(created.output));
    const live = await read(created);
    if (sameValue(live, created.output)) violate("read did not notice what tamper() did.");
    begin("repair");
    const found = live === undefined ? undefined : { input: created.input, output: live };
    if (found && resource.update) return expectNoChange(await update(created.input, found));
    if (found) await remove(found);
    existing.clear();
    return expectNoChange(await create(created.input));
  }

  async function change(name: string, given: Input, old: Created): Promise<Created> {
    begin(name);
    const input = await check(given);
    const { action, deleteFirst } = await diff(input, old);
    if (action === "same") {
      violate(`diff says "same" for ${name}, which differs from the input before it.`);
      return old;
    }
    begin(`${name}: ${action}`);
    if (action === "replace") {
      if (deleteFirst) await remove(old);
      const next = await create(input);
      if (!deleteFirst) await remove(old);
      return expectNoChange(next, 'deleting the old one took the new one too. Have diff say "deleteFirst".');
    }
    await expectNoChange(await update(input, old));
    // State never heard of that update. The next run may take it back, or want it still.
    begin(`${name}: update, taken back`);
    const back = await expectNoChange(await update(old.input, old, AGAIN));
    begin(`${name}: update, repeated`);
    await update(input, back);
    return expectNoChange(await update(input, back, AGAIN));
  }

  const discard = (input: Checked) => call((context) => resource.discard?.(copy(input), context), AGAIN);

  /** A first `create` that meets an external resource which the stack does not know of, as after its state was lost. */
  async function withExistingThing(
    input: Checked,
    leftovers: () => Promise<string | undefined>,
  ): Promise<void> {
    begin("create, where it exists already");
    const created = await create(input);
    forgetCheckpoint();
    if (resource.find && (await find(input)) === undefined && (await leftovers()))
      violate(
        "find does not see what create made, so the engine would take an existing external resource for its own.",
      );
    const second = await call((context) => resource.create(copy(input), context)).then(
      (output) => ({ input, output }),
      (error: unknown) => {
        if (resource.find || isLongshoreError(error, "STACK_ALREADY_EXISTS")) return undefined;
        violate(
          `create must throw STACK_ALREADY_EXISTS, or the kind needs find. Otherwise cleaning up after this failure deletes the external resource: ${messageOf(error)}`,
        );
      },
    );
    if (options.offline) await withoutConnection(created);
    for (const made of second ? [second, created] : [created]) await remove(made);
  }

  async function withoutConnection(created: Created): Promise<void> {
    begin("create, with no connection");
    const { input } = created;
    const succeeds = (work: Promise<unknown>) =>
      work.then(
        () => true,
        () => false,
      );
    const changes = await watch();
    forgetCheckpoint();
    await options.offline?.(async () => {
      if (!resource.find) {
        if (await succeeds(call((context) => resource.create(copy(input), context))))
          violate("create succeeded while offline.");
      } else if (await succeeds(call((context) => resource.find?.(copy(input), context)))) {
        violate(
          "find must throw when it cannot look. Its answer is the proof that the stack made the external resource.",
        );
      }
    });
    if (resource.find) return;
    // What the engine does next, if the program then drops the resource.
    await succeeds(
      resource.discard ? discard(input) : create(input, AGAIN).then((made) => remove(made, AGAIN)),
    );
    if ((await changes()) ?? (resource.read && (await read(created)) === undefined))
      violate(
        "cleaning up after a create that never connected removed an external resource that was there before. Give the kind a find.",
      );
  }

  async function lifecycle(): Promise<void> {
    const leftovers = await watch();
    begin("check");
    const input = await check(options.input);
    for (const invalid of options.invalid ?? []) await refuse(invalid);
    if ((await find(input)) !== undefined)
      violate("find reports an external resource before any was created.");

    if (resource.discard) {
      begin("discard, with nothing there");
      await discard(input);
      begin("discard");
      const abandoned = await create(input);
      await discard(input);
      await expectGone(abandoned, leftovers);
      existing.clear();
    }

    begin("create");
    const first = await expectNoChange(await create(input));
    begin("create, repeated");
    let created: Created = await create(input, AGAIN);
    existing.delete(first);
    await expectNoChange(created);

    if (options.tamper) {
      begin("drift");
      created = await repair(created);
    }
    for (const [index, next] of (options.changes ?? []).entries()) {
      created = await change(`changes[${index}]`, next, created);
    }

    if (!resource.delete) return;
    begin("delete");
    await remove(created);
    await expectGone(created, leftovers);
    begin("delete, repeated");
    forgetCheckpoint();
    await remove(created, AGAIN);
    await withExistingThing(input, leftovers);
  }

  try {
    await lifecycle();
    return undefined;
  } catch (error) {
    throwIfAborted(options.signal);
    violate(`it threw: ${messageOf(error)}`);
    for (const created of existing) await remove(created, AGAIN).catch(() => undefined);
    return error;
  }
}
