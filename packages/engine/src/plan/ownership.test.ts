import { setTimeout } from "node:timers/promises";
import { definePlugin, LongshoreError } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, test } from "vitest";
import { failureOf, summary } from "../../test/notes.js";

/** A service of named databases. `create` makes one or writes to it, and then fails if the input says so. */
function setUp(overrides = {}) {
  const databases = new Map();
  const warnings = [];
  const service = { online: true, region: "" };
  const nameOf = ({ name }) => service.region + name;
  const connect = () => {
    if (!service.online) throw new Error("ECONNREFUSED");
  };
  async function write(input) {
    connect();
    if (input.refuse) throw new LongshoreError("DENIED", "The name is not allowed.");
    databases.set(nameOf(input), { rows: 0, ...databases.get(nameOf(input)), size: input.size });
    if (input.fail) throw new Error("timed out");
    return { name: nameOf(input), size: input.size };
  }
  const database = {
    check: (input) => input,
    identity: (input, _, output) => `database ${output?.name ?? nameOf(input)}`,
    find: async (input) => (
      connect(),
      databases.has(nameOf(input))
        ? { name: nameOf(input), size: databases.get(nameOf(input)).size }
        : undefined
    ),
    create: write,
    update: write,
    diff: (input, prior) => ({
      action:
        input.name !== prior.input.name ? "replace" : input.size === prior.input.size ? "same" : "update",
    }),
    delete: async ({ output }) => void databases.delete(output.name),
    ...overrides,
  };
  const state = memoryState();
  const plugins = [definePlugin({ name: "pg", resources: { database, user: database } })];
  const stack = createStack({
    name: "s",
    plugins,
    state,
    onEvent: (event) => event.type === "stack.warning" && warnings.push(event.message),
  });
  const program =
    (resources) =>
    async ({ pg }) => {
      for (const [id, { options, ...input }] of Object.entries(resources))
        await pg.database(id, input, options);
    };
  /** Also holds each run to its preview. */
  async function up(resources, options?) {
    const planned = await stack.preview(program(resources));
    const done = await stack.up(program(resources), options);
    expect(done.changes).toEqual(planned.changes);
    return done.changes.map(({ action, id, reason }) => [action, id, reason].filter(Boolean).join(" "));
  }
  const failUp = (resources, options?) => failureOf(stack.up(program(resources), options));
  return { stack, state, up, failUp, databases, warnings, service };
}

describe("every deletion is a change of its own", () => {
  const unaware = { identity: undefined, find: undefined, discard: async () => undefined };

  test.each([
    ["with find", {}, ["create a interrupted", "delete a interrupted"]],
    ["without it", unaware, ["delete a interrupted", "create a interrupted"]],
  ])("cleaning up after an unfinished creation is listed, for a kind %s", async (_, kind, changes) => {
    const { up, failUp } = setUp(kind);
    await failUp({ a: { name: "typo", fail: true } });
    expect(await up({ a: { name: "right" } })).toEqual(changes);
  });

  test("approve can refuse it", async () => {
    const { failUp, databases } = setUp({ identity: undefined, find: undefined });
    await failUp({ a: { name: "legacy", fail: true } });
    const { cause } = await failUp(
      { a: { name: "fresh" } },
      { approve: ({ action }) => action === "create" },
    );
    expect([cause.code, [...databases.keys()]]).toEqual(["STACK_REFUSED", ["legacy"]]);
  });

  test.each(["protect", "retainOnDelete"])("%s holds for it", async (option) => {
    const { up, failUp, databases } = setUp();
    const options = { [option]: true };
    await failUp({ a: { name: "one", fail: true, options } });
    expect(await up({ a: { name: "two", options } })).toEqual([
      "create a interrupted",
      "forget a interrupted",
    ]);
    expect([...databases.keys()]).toEqual(["one", "two"]);
  });

  test("a replacement that deleted first and then failed lists the deletion", async () => {
    const { up, failUp } = setUp({ diff: () => ({ action: "replace", deleteFirst: true }) });
    await up({ a: { name: "one" } });
    const { details } = await failUp({ a: { name: "one", refuse: true } });
    expect(details.changes).toMatchObject([{ action: "delete", reason: "replaced" }]);
  });

  test.each([
    ["has no delete", { delete: undefined }, []],
    ["has nothing to delete", { dryRunDelete: async () => ({ steps: [] }) }, []],
    ["does not say what it deletes", { dryRunDelete: async () => ({}) }, ["delete a"]],
    ["could not look", { dryRunDelete: async () => ({ steps: [], unchecked: ["offline"] }) }, ["delete a"]],
    ["failed to look", { dryRunDelete: () => Promise.reject(new Error("offline")) }, ["delete a"]],
  ])("such a replacement, of a kind that %s, lists only what may be gone", async (_, kind, listed) => {
    const { stack, failUp } = setUp({ diff: () => ({ action: "replace", deleteFirst: true }), ...kind });
    await stack.up(({ pg }) => pg.database("a", { name: "one" }));
    expect(summary((await failUp({ a: { name: "one", refuse: true } })).details)).toEqual(listed);
  });

  test("what an earlier run replaced is not hidden behind the next replacement", async () => {
    const { up, failUp } = setUp();
    await up({ a: { name: "one" } });
    await failUp({ a: { name: "two" }, b: { name: "b", refuse: true } });
    expect(await up({ a: { name: "three" } })).toEqual(["replace a", "delete a replaced"]);
  });
});

describe("only what the stack is proven to have made is deleted", () => {
  test("a first create that cannot connect, or is refused, leaves nothing in state", async () => {
    const { stack, failUp, service } = setUp();
    await failUp({ a: { name: "one", refuse: true } });
    service.online = false;
    await failUp({ b: { name: "two" } });
    expect(await stack.resources()).toEqual([]);
  });

  test.each([
    ["failed", { fail: true }, []],
    ["succeeded", {}, ["forget a"]],
  ])("a thing that was there before stays after a create that %s", async (_, more, changes) => {
    const { stack, databases, warnings } = setUp();
    databases.set("legacy", { rows: 7 });
    await stack.up(({ pg }) => pg.database("a", { name: "legacy", ...more })).catch(() => undefined);
    expect(summary(await stack.destroy())).toEqual(changes);
    expect(databases.get("legacy").rows).toBe(7);
    expect(warnings).toEqual(
      changes.map(() => expect.stringMatching(/^Leaving database legacy in place.*"adopt"/)),
    );
  });

  test("adopt shows the difference from the live thing, and makes it the stack's", async () => {
    const { stack, up, databases } = setUp();
    databases.set("legacy", { rows: 7, size: 1 });
    const { changes } = await stack.preview(({ pg }) =>
      pg.database("a", { name: "legacy", size: 2 }, { adopt: true }),
    );
    expect(changes).toMatchObject([
      { action: "update", reason: "adopted", fields: [{ path: "size", before: "1", after: "2" }] },
    ]);
    await up({ a: { name: "legacy", size: 2, options: { adopt: true } } });
    expect(databases.get("legacy")).toEqual({ rows: 7, size: 2 });
    expect(await up({})).toEqual(["delete a"]);
  });

  test("an adoption that failed gives no right to delete", async () => {
    const { up, failUp, databases } = setUp();
    databases.set("legacy", { rows: 7 });
    await failUp({ a: { name: "legacy", refuse: true, options: { adopt: true } } });
    expect(await up({})).toEqual(["forget a unproven"]);
  });

  test("an unfinished creation that version 1 stored has no proof", async () => {
    const { state, up, databases } = setUp();
    databases.set("old", {});
    const held = await state.lock("s", { holder: "test" });
    await held.write(
      new Map([
        ["version", 1],
        ["pg.database:a", { current: { input: { name: "old" }, rank: 0, pending: "create" } }],
      ]),
    );
    await held.release();
    expect([await up({}), databases.has("old")]).toEqual([["forget a unproven"], true]);
  });

  test("the proof does not hold for what the same input names after a default has changed", async () => {
    const { up, failUp, databases, service } = setUp();
    await failUp({ a: { name: "db", fail: true } });
    databases.set(`${(service.region = "eu/")}db`, {});
    expect([await up({}), databases.has("eu/db")]).toEqual([["forget a unproven"], true]);
  });

  test("a checkpoint reaches the calls that follow a failure", async () => {
    const seen = [];
    const { stack, failUp } = setUp({
      create: (_, { checkpoint, saveCheckpoint }) =>
        saveCheckpoint([...(checkpoint ?? []), "part"]).then(() => Promise.reject(new Error("no"))),
      discard: async (_, { checkpoint }) => void seen.push(checkpoint),
    });
    await failUp({ a: { name: "db" } });
    await failUp({ a: { name: "db" } });
    await stack.destroy();
    expect(seen).toEqual([["part", "part"]]);
  });
});

describe("a thing that is still wanted is not deleted", () => {
  test("a corrected input that names the same thing continues with it", async () => {
    const { up, failUp, databases } = setUp();
    await failUp({ a: { name: "db", fail: true } });
    databases.get("db").rows = 7;
    expect([await up({ a: { name: "db", size: 2 } }), databases.get("db")]).toEqual([
      ["create a interrupted"],
      { rows: 7, size: 2 },
    ]);
    expect(await up({})).toEqual(["delete a"]);
  });

  test("undoing a rename keeps the thing, and hands the proof on", async () => {
    const { up, databases } = setUp();
    await up({ d: { name: "db" } });
    await up({ e: { name: "db", options: { formerId: "d" } } });
    expect([await up({ d: { name: "db" } }), databases.size]).toEqual([
      ["update d exists", "forget e shared"],
      1,
    ]);
    expect([await up({}), databases.size]).toEqual([["delete d"], 0]);
  });

  test("two resources of one thing are deleted one after the other", async () => {
    const calls = [];
    const { stack } = setUp({
      delete: () => (calls.push("start"), setTimeout(20).then(() => void calls.push("end"))),
    });
    await stack.up(({ pg }) => Promise.all(["a", "b"].map((id) => pg.database(id, { name: "db" }))));
    await stack.destroy();
    expect(calls).toEqual(["start", "end", "start", "end"]);
  });

  test("two resources can swap their things", async () => {
    const { up, databases } = setUp();
    await up({ a: { name: "x" }, b: { name: "y" } });
    await up({ a: { name: "y" }, b: { name: "x" } });
    expect(databases.size).toBe(2);
    await up({});
    expect(databases.size).toBe(0);
  });

  test("an identity that is no URL counts only within its kind", async () => {
    const { stack, up } = setUp();
    await up({ a: { name: "app" } });
    expect(summary(await stack.up(({ pg }) => pg.user("a", { name: "app" })))).toContain("delete a");
  });
});

test("a target is not deleted while a new resource that is no target declares its thing", async () => {
  const { up, failUp, databases } = setUp();
  await up({ old: { name: "db" } });
  const { message } = await failUp({ next: { name: "db" } }, { targets: ["*:old"] });
  expect([message, databases.size]).toEqual([expect.stringContaining("Target both"), 1]);
});

test("a retained thing passes no proof on", async () => {
  const { up, databases } = setUp();
  await up({ a: { name: "db", options: { retainOnDelete: true } } });
  await up({ b: { name: "db" } });
  expect([await up({}), databases.size]).toEqual([["forget b unproven"], 1]);
});

test("a thing that was found, and has gone when its creation is continued, is the stack's", async () => {
  const { state, up, databases } = setUp();
  const current = { input: { name: "db" }, rank: 0, pending: "create", identity: "database db", found: true };
  const held = await state.lock("s", { holder: "test" });
  await held.write(
    new Map([
      ["version", 2],
      ["pg.database:a", { current }],
    ]),
  );
  await held.release();
  await up({ a: { name: "db" } });
  expect([await up({}), databases.size]).toEqual([["delete a"], 0]);
});
