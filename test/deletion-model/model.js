// Random sequences of edits, renames, mistakes and interruptions, and what must hold after each run.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { KINDS, programOf, stackAt } from "./program.js";

/** Hashes a counter, since a linear generator gives consecutive seeds the same first choices. */
function seeded(seed) {
  let count = 0;
  return (below) => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() % below;
}

const slotOf = (thing) => new RegExp(`(${KINDS.join("|")})-[xy]`).exec(thing)?.[0];

/** What a run makes and removes for its own purposes. It must not be left in the end, but it is nobody's data. */
const isBookkeeping = (thing) =>
  /^(Secret|Lease)\/|-hook$|\/blobs\b|longshore|\.(lock|partial)\b|\/\./.test(thing);

/** What must exist once a resource has been applied. */
const mainThing = ({ kind, slot }) =>
  ({ tar: `${slot}/image.tar`, layout: `${slot}/index.json`, file: slot, directory: `${slot}/first` })[
    kind
  ] ?? `ConfigMap/${slot}`;

const summary = ({ changes }) =>
  changes.map(({ action, address, reason }) => `${action} ${address} ${reason ?? ""}`).sort();

/**
 * Runs the scenario of one seed, and gives the number of runs that it interrupted. With `kill`, they are killed with
 * SIGKILL, and otherwise aborted.
 */
export async function runScenario(world, seed, { length = 8, kill = false } = {}) {
  const random = seeded(seed);
  const pick = (items) => items[random(items.length)];
  const site = await world.newSite();
  const kinds = [KINDS[seed % KINDS.length], pick(KINDS)];
  const log = [];
  const programs = [[]];
  /** The slots that each id has been declared with, under this id or a former one. */
  const slotsById = new Map();
  /** What the stack has no proof of having made: planted, retained, or made before its state was lost. */
  const foreign = new Set();
  /** Somebody else's things that no resource may even write to, with their content. */
  const untouchable = new Map();
  const retainedSlots = new Set();
  let ids = 0;
  let interruptions = 0;

  function nextProgram() {
    let resources = programs.at(-1).map((resource) => ({ ...resource, bad: undefined, formerId: undefined }));
    const free = (kind) =>
      ["x", "y"]
        .map((name) => `${kind}-${name}`)
        .filter((slot) => !resources.some((other) => other.slot === slot));
    const add = (kind) =>
      free(kind).length > 0 &&
      resources.push({ id: `r${ids++}`, kind, slot: pick(free(kind)), version: random(2) });
    if (resources.length === 0) kinds.forEach(add);
    else {
      const chosen = pick(resources);
      pick([
        () => add(pick(kinds)),
        () => (chosen.version = 1 - chosen.version),
        () => (chosen.slot = pick(free(chosen.kind)) ?? chosen.slot),
        () => Object.assign(chosen, { formerId: chosen.id, id: `r${ids++}` }),
        () => (chosen.id = `r${ids++}`),
        () => (resources = programs.at(-2).map((resource) => ({ ...resource }))),
        () => (resources = resources.filter((other) => other !== chosen)),
        () => (chosen.retain = !chosen.retain),
      ])();
    }
    if (resources.length > 0 && random(4) === 0) pick(resources).bad = pick(["early", "late"]);
    for (const { id, formerId, slot, retain } of resources) {
      slotsById.set(id, new Set([...(slotsById.get(id) ?? []), ...(slotsById.get(formerId) ?? []), slot]));
      if (retain) for (const held of slotsById.get(id)) retainedSlots.add(held);
    }
    programs.push(resources);
    return resources;
  }

  async function disturb() {
    const things = await world.observe(site);
    if (random(12) === 0) {
      log.push("lose state");
      rmSync(site.state, { recursive: true, force: true });
      for (const thing of things.keys()) foreign.add(thing);
    }
    const kind = pick(kinds);
    const slot = `${kind}-${pick(["x", "y"])}`;
    if (random(6) > 0 || [...slotsById.values()].some((slots) => slots.has(slot))) return;
    if ([...things.keys()].some((thing) => slotOf(thing) === slot)) return;
    const planted = await world.plant(site, kind, slot);
    log.push(`plant ${planted}`);
    const now = await world.observe(site);
    for (const thing of now.keys()) if (!things.has(thing)) foreign.add(thing);
    // Writing a file is what ssh.file is for.
    if (kind !== "file") untouchable.set(planted, now.get(planted).content);
  }

  /** Gives the changes that began, and the result if the run succeeded. */
  async function run(resources, step, plan) {
    if (kill && step !== undefined)
      return runAndKill({ site, resources, step, delay: pick([0, 1, 3, 10, 30, 60]) });
    const started = [];
    const stop = new AbortController();
    const { signal } = stop;
    let steps = 0;
    const stack = stackAt(site, ({ type, change }) => {
      if (type === "stack.started") started.push(change);
      if (steps++ === step) stop.abort();
    });
    const running = resources
      ? stack.up(programOf(site, resources), { signal, plan })
      : stack.destroy({ signal });
    const outcome = await running.then(
      (result) => ({ result }),
      (error) => ({ error }),
    );
    return { started, interrupted: stop.signal.aborted, ...outcome };
  }

  async function checkedRun(resources, step) {
    const before = await world.observe(site);
    const planned =
      step === undefined &&
      (await stackAt(site)
        .plan(programOf(site, resources ?? []))
        .catch(() => undefined));
    // Every other run is held to its plan, which is fresh and so must never be refused.
    const plan = planned && !planned.partial && log.length % 2 === 0 ? planned.plan : undefined;
    const { started, result, error, interrupted } = await run(resources, step, plan);
    const after = await world.observe(site);
    if (interrupted) interruptions++;
    log.push(
      `${JSON.stringify(resources ?? "destroy")} ${interrupted ? "interrupted" : (error?.message ?? "")} [${summary({ changes: started })}]`,
    );

    assert.doesNotMatch(error?.message ?? "", /Make a new plan/);

    const announced = (slot, ...actions) =>
      started.some(({ action, id }) => actions.includes(action) && slotsById.get(id).has(slot));
    for (const [thing, { uid }] of before) {
      if (isBookkeeping(thing) || (after.has(thing) && after.get(thing).uid === uid)) continue;
      const slot = slotOf(thing);
      // An update removes the part that its input no longer has.
      const isPruned =
        thing.includes("second") &&
        resources?.some((it) => it.slot === slot && it.version === 0) &&
        announced(slot, "create", "update", "replace");
      if (isPruned && (thing.startsWith("ConfigMap") || !foreign.has(thing))) foreign.delete(thing);
      else
        assert(
          !foreign.has(thing) && announced(slot, "delete", "replace"),
          `${thing} is gone, ${foreign.has(thing) ? "and was not the stack's" : "unannounced"}`,
        );
    }
    for (const [thing, content] of untouchable)
      assert.equal(after.get(thing)?.content, content, `${thing} was touched`);
    for (const thing of foreign) if (!after.has(thing)) foreign.delete(thing);
    if (!result) return { error };

    if (planned && !planned.partial)
      assert.deepEqual(summary(result), summary(planned), "up did not do what its preview listed");
    for (const resource of resources ?? [])
      assert(after.has(mainThing(resource)), `${mainThing(resource)} is declared, and missing`);
    // A release or a layout that the stack did not make stays whole, with whatever was added to it.
    const staysWhole = (slot) =>
      retainedSlots.has(slot) ||
      (/^(release|layout)/.test(slot) && [...foreign].some((thing) => slotOf(thing) === slot));
    for (const thing of after.keys()) {
      const slot = slotOf(thing);
      if (foreign.has(thing) || resources?.some((it) => it.slot === slot || slot === undefined)) continue;
      assert(staysWhole(slot), `${thing} was left behind`);
      foreign.add(thing);
    }
    return {};
  }

  try {
    for (let count = 0; count < length; count++) {
      await disturb();
      const resources = count > 1 && random(8) === 0 ? undefined : nextProgram();
      await checkedRun(resources, random(kill ? 4 : 2) > 0 ? random(pick([4, 8, 16])) : undefined);
    }
    if (kill) await checkedRun(undefined, random(8));
    assert.ifError((await checkedRun(undefined)).error);
    assert.deepEqual(world.stateFiles(site), [], "destroy left state or a lock");
  } catch (cause) {
    throw new Error(`Seed ${seed} broke the model: ${cause.message}\n${log.join("\n")}`, { cause });
  } finally {
    rmSync(site.root, { recursive: true, force: true });
  }
  return interruptions;
}

function runAndKill(job) {
  return new Promise((resolve, reject) => {
    execFile(
      process.execPath,
      [join(import.meta.dirname, "killed-run.js"), JSON.stringify(job)],
      (error, stdout) => {
        if (error && error.signal !== "SIGKILL") reject(error);
        else
          resolve({
            started: stdout.split("\n").filter(Boolean).map(JSON.parse),
            interrupted: Boolean(error),
          });
      },
    );
  });
}
