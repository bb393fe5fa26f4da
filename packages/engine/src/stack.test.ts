import { definePlugin, secret } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { broken, failureOf, inTurn, latch, type NotesProgram, setUp, summary } from "../test/notes.js";
import { childScope, createStack, memoryState } from "./index.js";

describe("up", () => {
  test("creates, leaves alone, updates and deletes", async () => {
    const { up, calls, live } = setUp();
    expect(summary(await up({ a: { n: 1 }, b: { n: 1 }, c: { n: 1 } }))).toEqual([
      "create a",
      "create b",
      "create c",
    ]);
    calls.length = 0;
    const result = await up({ a: { n: 1 }, b: { n: 2 } });
    expect(calls).toEqual(["update b", "delete c"]);
    expect([summary(result), result.unchanged]).toEqual([calls, 1]);
    expect(Object.fromEntries(live)).toEqual({ a: { n: 1 }, b: { n: 2 } });
  });

  test("the default diff ignores key order and undefined, and names the changed paths", async () => {
    const { up } = setUp();
    await up({ a: { x: 1, y: { ports: [80, 443], "a/b": "old" } } });
    expect((await up({ a: { y: { "a/b": "old", ports: [80, 443] }, z: undefined, x: 1 } })).changes).toEqual(
      [],
    );
    const { changes } = await up({ a: { y: { ports: [80, 8443], "a/b": "new" } } });
    expect(changes[0]?.fields).toEqual([
      { path: "x", before: "1" },
      { path: 'y["a/b"]', before: '"old"', after: '"new"' },
      { path: "y.ports[1]", before: "443", after: "8443" },
    ]);
  });

  test("it compares checked inputs", async () => {
    const { up } = setUp({ check: (input) => ({ port: 22, ...input }) });
    await up({ a: {} });
    expect((await up({ a: { port: 22 } })).changes).toEqual([]);
  });

  test("a replacement creates first, and deletes the old one after its dependants have moved", async () => {
    const { up, calls } = setUp({
      diff: (input, prior) => ({ action: input.n === prior.input.n ? "same" : (input.how as "update") }),
    });
    await up({ a: { n: 1 }, b: { n: 1 } });
    calls.length = 0;
    expect(summary(await up({ a: { n: 2, how: "replace" }, b: { n: 2, how: "update" } }))).toEqual([
      "replace a",
      "update b",
    ]);
    expect(calls).toEqual(["create a", "update b", "delete a"]);
  });

  test("a replacement deletes first if diff says so, and a kind without update is replaced", async () => {
    const { up, calls } = setUp({ update: undefined, diff: () => ({ action: "update", deleteFirst: true }) });
    await up({ a: { n: 1 } });
    expect(summary(await up({ a: { n: 2 } }))).toEqual(["replace a"]);
    expect(calls).toEqual(["create a", "delete a", "create a"]);
  });

  test("an input that diff passes over is stored all the same, for later calls", async () => {
    const seen: unknown[] = [];
    const { up, stack } = setUp({
      diff: () => ({ action: "same" }),
      delete: async ({ input }) => void seen.push(input),
    });
    await up({ a: { token: "old" } });
    await up({ a: { token: "new" } });
    await stack.destroy();
    expect(seen).toEqual([{ token: "new" }]);
  });

  test("neither a resource nor the program can alter state through the values it is given", async () => {
    const spoil = (value: Record<string, unknown>) => void (value.list as number[]).push(0);
    const { stack, store } = setUp({
      create: async (input) => (spoil(input), { list: [] }),
      diff: (input, prior) => ([input, prior.input, prior.output].forEach(spoil), { action: "same" }),
    });
    const program =
      (protect: boolean): NotesProgram =>
      async ({ notes }) =>
        spoil(await notes.note("a", { list: [] }, { protect }));
    await stack.up(program(false));
    await stack.up(program(true));
    expect((await store.read("test")).get("notes.note:a")).toMatchObject({
      current: { input: { list: [] }, output: { list: [] } },
    });
  });

  test("an unchanged run writes nothing, and one change writes one record", async () => {
    const { up, writes } = setUp();
    const many = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`n${index}`, { index }]));
    await up(many);
    writes.length = 0;
    await up(many);
    expect(writes.flat()).toEqual([]);
    await up({ ...many, n7: { index: -1 } });
    expect(new Set(writes.flat())).toEqual(new Set(["notes.note:n7", "version"]));
  });

  test("events tell of each step, and pass on what a resource emits", async () => {
    const transfer = { done: 1, total: 2 };
    const { up, events } = setUp({
      create: async (_, { emit }) => (
        emit({ type: "notes.sent", subject: "x", message: "Half", transfer }), {}
      ),
    });
    await up({ a: {} });
    await up({ a: {} });
    expect(events.map(({ type }) => type)).toEqual([
      "stack.started",
      "stack.progress",
      "stack.finished",
      "stack.unchanged",
    ]);
    expect(events[1]).toMatchObject({
      subject: "notes.note:a",
      message: "Half",
      transfer,
      event: { type: "notes.sent" },
    });
  });
});

describe("outputs and destroy", () => {
  test("outputs are those of the last run that succeeded", async () => {
    const { stack } = setUp();
    expect(await stack.outputs()).toBeUndefined();
    await stack.up(() => ({ url: "one", key: secret("k") }));
    await failureOf(stack.up(broken("no")));
    const outputs = (await stack.outputs()) as { url: string; key: { reveal(): string } };
    expect([outputs.url, outputs.key.reveal()]).toEqual(["one", "k"]);
  });

  test("destroy leaves no resource and no state", async () => {
    const { stack, live, store } = setUp();
    await stack.up(({ notes }) => notes.note("a", { n: 1 }));
    expect(summary(await stack.destroy())).toEqual(["delete a"]);
    expect([live.size, (await store.read("test")).size]).toEqual([0, 0]);
    expect((await stack.destroy()).changes).toEqual([]);
  });
});

describe("ids", () => {
  test("child scopes prefix ids, so a component can be used twice", async () => {
    const { stack } = setUp();
    const site = inTurn({ page: {} });
    const result = await stack.up(async (scope) => {
      await site(childScope(scope, "eu"));
      await site(childScope(childScope(scope, "us"), "east"));
    });
    expect(summary(result)).toEqual(["create eu/page", "create us/east/page"]);
  });

  test.each([
    ["a", "notes.note:a is declared twice"],
    ["", "id: expected a non-empty string"],
    [{}, "id: expected a non-empty string"],
  ])("after a, the id %j is an error", async (id, message) => {
    const { stack, calls } = setUp();
    const run = stack.up(({ notes }) => Promise.all([notes.note("a", {}), notes.note(id as string, {})]));
    await expect(run).rejects.toThrow(message);
    expect(calls).toEqual(["create a"]);
  });
});

describe("plugins", () => {
  test("two with one name are refused at once", () => {
    const plugins = [definePlugin({ name: "dns" }), definePlugin({ name: "dns" })];
    expect(() => createStack({ name: "s", plugins, state: memoryState() })).toThrow(
      'two plugins named "dns"',
    );
  });

  test.each([
    [{ plugins: [() => ({})] }, "plugins[0]: is a factory"],
    [{ plugins: [{ name: "a.b" }] }, "plugins[0].name"],
    [{ plugins: [{ name: "a", resources: { b: {} } }] }, "plugins[0].resources.b: expected a resource"],
    [
      { plugins: [{ name: "a", contributes: [{ assess() {} }] }] },
      "plugins[0].contributes[0]: expected what",
    ],
    [{ plugins: [{ name: "a", around: true }] }, "plugins[0].around: expected a function"],
    [{ plugins: [{ name: "a", resources: () => ({}) }] }, "plugins[0].resources: expected an object"],
    [
      { plugins: [{ name: "a", resources: { b: { check: {}, create() {} } } }] },
      "b.check: expected a function or",
    ],
    [
      { plugins: [{ name: "a", resources: { b: { check() {}, create() {}, delete: true } } }] },
      "b.delete: expected a function",
    ],
    [{ state: ".longshore" }, "state: expected a store"],
    [{ concurency: 2 }, "did you mean concurrency?"],
    [{ concurrency: 0 }, "concurrency: expected a positive integer"],
  ])("createStack refuses %j", (options, message) => {
    expect(() =>
      createStack({ name: "s", plugins: [], state: memoryState(), ...(options as object) }),
    ).toThrow(message);
  });

  test("each operation refuses bad arguments before it takes the lock", async () => {
    const { stack, writes } = setUp();
    await expect(stack.up(undefined as never)).rejects.toThrow("program: expected a function");
    await expect(stack.up(() => 0, { preview: true } as never)).rejects.toThrow("preview: unknown option");
    await expect(stack.destroy({ preview: true } as never)).rejects.toThrow("preview: unknown option");
    await expect(stack.forget("notes.note:a" as never)).rejects.toThrow("addresses: expected an array");
    expect(writes).toEqual([]);
  });

  test("a stored resource whose plugin is missing is named, and can be forgotten", async () => {
    const { up, store, live } = setUp();
    await up({ a: {} });
    const bare = createStack({ name: "test", plugins: [], state: store });
    for (const run of [() => bare.up(() => 0), () => bare.preview(() => 0), bare.refresh, bare.destroy]) {
      await expect(run()).rejects.toMatchObject({
        code: "STACK_PLUGIN_MISSING",
        message: expect.stringContaining("notes.note:a"),
      });
    }
    await expect(bare.forget(["notes.note:a", "version"])).rejects.toMatchObject({
      code: "STACK_UNKNOWN_RESOURCE",
    });
    await bare.forget(["notes.note:a"]);
    expect([live.size, (await store.read("test")).size]).toEqual([1, 0]);
  });

  test("they are closed, last first, when the last run that uses them ends, however it ends", async () => {
    const closed: string[] = [];
    const plugins = [
      definePlugin({ name: "one", close: async () => void closed.push("one") }),
      definePlugin({ name: "two", close: () => (closed.push("two"), broken("stuck")()) }),
    ];
    const [slow, quick, hold] = [setUp({}, { plugins }), setUp({}, { plugins }), latch()];
    const running = failureOf(slow.stack.up(() => hold.gate().then(broken("no"))));
    await hold.reached;
    await quick.up({});
    expect(closed).toEqual([]);
    hold.open();
    await running;
    expect(closed).toEqual(["two", "one"]);
    expect(slow.events.at(-1)?.message).toBe('Plugin "two" failed to close: stuck');
    await setUp({}, { plugins, keepPluginsOpen: true }).up({});
    expect(closed).toHaveLength(2);
  });

  test("one run does not close them under another that keeps them open", async () => {
    let closings = 0;
    const plugins = [definePlugin({ name: "shared", close: async () => void closings++ })];
    await setUp({}, { plugins, keepPluginsOpen: true }).stack.up(() => setUp({}, { plugins }).up({}));
    expect(closings).toBe(0);
  });
});
