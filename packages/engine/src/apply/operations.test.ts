import { childScope } from "@longshore/engine";
import { describe, expect, test } from "vitest";
import { broken, failureOf, setUp, summary } from "../../test/notes.js";

describe("targets", () => {
  test("all else is left as it is, and gives its stored output", async () => {
    const { stack, up, live } = setUp();
    await up({ a: { n: 1 }, "web/one": {}, "web/old": {}, old: {} });
    const program = async ({ notes }) => {
      const { n } = await notes.note("a", { n: 2 });
      await Promise.all([notes.note("web/one", { n }), notes.note("new", {})]);
    };
    const targets = ["notes.note:web/*"];
    const planned = await stack.preview(program, { targets });
    expect(summary(await stack.up(program, { targets }))).toEqual(["update web/one", "delete web/old"]);
    expect([summary(planned), Object.fromEntries(live)]).toEqual([
      ["update web/one", "delete web/old"],
      { a: { n: 1 }, "web/one": { n: 1 }, old: {} },
    ]);
  });

  test("refresh and destroy keep to them, and the outputs stay", async () => {
    const { stack, live } = setUp();
    await stack.up(({ notes }) => Promise.all(["a", "b"].map((id) => notes.note(id, {}))));
    live.clear();
    expect((await stack.refresh({ targets: ["*:a"] })).drift).toMatchObject([{ id: "a" }]);
    expect([summary(await stack.destroy({ targets: ["*:b"] })), await stack.outputs()]).toEqual([
      ["delete b"],
      [{}, {}],
    ]);
  });

  test("nothing is deleted if the program needs a resource that is new and not a target", async () => {
    const { stack, up, live, events } = setUp();
    await up({ a: {} });
    await stack.up(async ({ notes }) => notes.note("a", { ip: (await notes.note("new", {})).ip }), {
      targets: ["*:a"],
    });
    expect([[...live.keys()], events.at(-1).message]).toEqual([
      ["a"],
      expect.stringContaining("nothing was deleted"),
    ]);
  });

  test("the former id of a resource that is not a target is not deleted", async () => {
    const { stack, up, live } = setUp();
    await up({ a: {} });
    await stack.up(({ notes }) => notes.note("b", {}, { formerId: "a" }), { targets: ["*:a"] });
    expect([...live.keys()]).toEqual(["a"]);
  });

  test("a target that matches nothing is an error", async () => {
    await expect(setUp().up({ web: {} }, { targets: ["web"] })).rejects.toThrow(
      "matches the target web. It has notes.note:web.",
    );
  });
});

describe("keepGoing", () => {
  test("the other branches go on, and the error lists what was left", async () => {
    const { stack, gates, live } = setUp();
    gates.set("create dead/1", broken("unreachable"));
    const host = async (notes, name) => {
      for (const step of [1, 2, 3]) await notes.note(`${name}/${step}`, {});
    };
    const error = await failureOf(
      stack.up(({ notes }) => Promise.all(["dead", "live"].map((name) => host(notes, name))), {
        keepGoing: true,
      }),
    );
    expect([[...live.keys()], error.details.left]).toEqual([
      ["live/1", "live/2", "live/3"],
      ["notes.note:dead/1"],
    ]);
  });

  test("destroy goes past a failure only with it, and names it otherwise", async () => {
    const { stack, up, gates, live } = setUp();
    await up({ a: {}, dead: {} });
    gates.set("delete dead", broken("unreachable"));
    await expect(stack.destroy()).rejects.toThrow("This held up 1 other resource. With keepGoing");
    await expect(stack.destroy({ keepGoing: true })).rejects.toThrow("Left undone: notes.note:dead.");
    expect([...live.keys()]).toEqual(["dead"]);
  });

  test("it does not go past a protected resource", async () => {
    const { stack, live } = setUp();
    await stack.up(({ notes }) =>
      notes.note("namespace", {}).then(() => notes.note("db", {}, { protect: true })),
    );
    await expect(stack.destroy({ keepGoing: true })).rejects.toThrow("is protected");
    expect(live.size).toBe(2);
  });

  test("a read that hangs holds up no other resource, and its cause is listed once", async () => {
    let [dead, giveUp] = [false, () => {}];
    const timeout = new Promise((_, reject) => (giveUp = () => reject(new Error("unreachable"))));
    const reach = async (id) => (dead && id === "dead" ? timeout : undefined);
    const { stack, live } = setUp({
      read: async (_, { id }) => (await reach(id), live.get(id)),
      update: async (input, _, { id }) => (await reach(id), live.set(id, input), input),
    });
    const program =
      (n) =>
      ({ notes }) =>
        Promise.all([notes.note("dead", { n }), notes.note("live", { n }).then(() => dead && giveUp())]);
    await stack.up(program(1));
    dead = true;
    const { details } = await failureOf(stack.up(program(2), { refresh: true, keepGoing: true }));
    expect([live.get("live"), details.failures]).toMatchObject([{ n: 2 }, [{ address: "notes.note:dead" }]]);
  });

  test("a failed refresh does not keep the others from being repaired, and nothing is deleted", async () => {
    const { up, live } = setUp({
      read: async (_, { id }) => (id === "dead" ? Promise.reject(new Error("unreachable")) : live.get(id)),
    });
    await up({ dead: {}, a: { n: 1 }, dropped: {} });
    live.set("a", { n: 9 });
    await failureOf(up({ dead: {}, a: { n: 1 } }, { refresh: true, keepGoing: true }));
    expect([live.get("a"), live.has("dropped")]).toEqual([{ n: 1 }, true]);
  });
});

describe("the options of a child scope", () => {
  test("hold for all that is in it, unless a resource has its own", async () => {
    const { stack } = setUp();
    await stack.up((scope) => {
      const { notes } = childScope(childScope(scope, "eu", { protect: true }), "db", {
        retainOnDelete: true,
      });
      return Promise.all([notes.note("a", {}), notes.note("b", {}, { protect: false })]);
    });
    expect(await stack.resources()).toMatchObject([
      { id: "eu/db/a", protect: true, retainOnDelete: true },
      { id: "eu/db/b", protect: false, retainOnDelete: true },
    ]);
  });

  test("a former name moves all that is in it, with no side effect", async () => {
    const { stack, up, statuses } = setUp();
    await up({ "eu/db/a": {}, "eu/b": {} });
    const { changes } = await stack.up(async (scope) => {
      const europe = childScope(scope, "europe", { formerName: "eu" });
      await childScope(europe, "db").notes.note("a", {});
      await europe.notes.note("c", {}, { formerId: "b" });
    });
    expect([changes, await statuses()]).toEqual([[], ["europe/db/a ready", "europe/c ready"]]);
  });
});

test("ignoreChanges takes [*] and [field=value]", async () => {
  const { stack, live } = setUp();
  const run = (input) =>
    stack.up(({ notes }) =>
      notes.note("a", input, { ignoreChanges: ["ports[*].node", "pods[name=web].image"] }),
    );
  await run({ ports: [{ node: 1 }], pods: [{ name: "web", image: "v1" }] });
  await run({
    ports: [{ node: 2 }, { node: 3 }],
    pods: [
      { name: "db", image: "v2" },
      { name: "web", image: "v2" },
    ],
  });
  expect(live.get("a")).toEqual({
    ports: [{ node: 1 }, { node: 3 }],
    pods: [
      { name: "db", image: "v2" },
      { name: "web", image: "v1" },
    ],
  });
});
