import type { ResourceOptions } from "@longshore/core";
import { manualClock } from "@longshore/waiter";
import { expect, test } from "vitest";
import {
  broken,
  failureOf,
  type Note,
  type NotesProgram,
  setUp,
  summary,
  untilAborted,
} from "../../test/notes.js";
import { childScope } from "../index.js";

const one =
  (input: Note, options?: ResourceOptions, id = "a"): NotesProgram =>
  ({ notes }) =>
    notes.note(id, input, options);

test("a protected resource is neither deleted nor replaced, until it is declared without protect", async () => {
  const { stack, up, calls } = setUp({ update: undefined });
  await stack.up(({ notes }) => Promise.all([notes.note("a", {}, { protect: true }), notes.note("b", {})]));
  await expect(up({})).rejects.toThrow("notes.note:a is protected, so nothing was deleted");
  await expect(stack.destroy()).rejects.toThrow("is protected");
  await expect(stack.preview(() => 0)).rejects.toThrow("is protected");
  await expect(stack.up(one({ n: 1 }, { protect: true }))).rejects.toThrow(
    "would have to be replaced to change n",
  );
  expect(calls).toEqual(["create a", "create b"]);
  await up({ a: {}, b: {} });
  expect(summary(await stack.destroy()).sort()).toEqual(["delete a", "delete b"]);
});

test("a retained resource is forgotten and not deleted, also when it is replaced", async () => {
  const { stack, calls, statuses } = setUp({ update: undefined });
  await stack.up(one({ n: 1 }, { retainOnDelete: true }));
  await stack.up(one({ n: 2 }, { retainOnDelete: true }));
  expect(summary(await stack.destroy())).toEqual(["forget a"]);
  expect([calls, await statuses()]).toEqual([["create a", "create a"], []]);
});

test("a timeout limits each call, the deletion included", async () => {
  const clock = manualClock();
  const { stack, gates } = setUp({}, { clock });
  await stack.up(one({}, { timeout: "1m" }));
  gates.set("delete a", untilAborted);
  const error = await clock.run(failureOf(stack.destroy()));
  expect(error.cause).toMatchObject({
    code: "TIMEOUT",
    message: expect.stringContaining("notes.note:a timed out after 1m"),
  });
  expect(clock.now()).toBe(60_000);
});

test("ignored paths keep their stored values, also through an update of something else", async () => {
  const { stack, live } = setUp();
  const options = { ignoreChanges: ["spec.replicas", 'tags["a.b"]', "ports[0]", "added"] };
  const input = (n: number, image: string) => ({
    spec: { replicas: n, image },
    tags: { "a.b": n },
    ports: [n, 2],
  });
  await stack.up(one(input(1, "v1"), options));
  expect((await stack.up(one({ ...input(5, "v1"), added: 1 }, options))).changes).toEqual([]);
  expect((await stack.up(one(input(5, "v2"), options))).changes[0]?.paths).toEqual(["spec.image"]);
  expect(live.get("a")).toEqual(input(1, "v2"));
});

test("a former id renames without a side effect, into a child scope too, and may stay in the program", async () => {
  const { stack, calls, statuses } = setUp();
  await stack.up(one({}));
  await stack.up(one({}, { formerId: "a" }, "b"));
  const moved: NotesProgram = (scope) => childScope(scope, "eu").notes.note("c", {}, { formerId: "/b" });
  await stack.up(moved);
  await stack.up(moved);
  expect([calls, await statuses()]).toEqual([["create a"], ["eu/c ready"]]);
});

test.each<[string, NotesProgram, string]>([
  [
    "declared with it",
    ({ notes }) => Promise.all([notes.note("b", {}, { formerId: "a" }), notes.note("a", {})]),
    "cannot take over from notes.note:a",
  ],
  [
    "declared after it",
    ({ notes }) => notes.note("b", {}, { formerId: "a" }).then(() => notes.note("a", {})),
    "cannot take over from notes.note:a",
  ],
  [
    "another's too",
    ({ notes }) => Promise.all(["b", "c"].map((id) => notes.note(id, {}, { formerId: "a" }))),
    "both have notes.note:a",
  ],
])("a former id that is %s is an error, on the second run too", async (_, program, message) => {
  const { stack, calls } = setUp();
  await stack.up(one({}));
  await expect(stack.up(program)).rejects.toThrow(message);
  await expect(stack.up(program)).rejects.toThrow(message);
  expect(calls).toEqual(["create a"]);
});

test("a former id that is added after a rename has failed does not get the thing deleted", async () => {
  const { stack, gates, calls, statuses } = setUp();
  await stack.up(one({}));
  gates.set("create b", broken("it exists"));
  await failureOf(stack.up(one({}, {}, "b")));
  gates.clear();
  const renamed = one({}, { formerId: "a" }, "b");
  await expect(stack.up(renamed)).rejects.toThrow("state holds both");
  await stack.forget(["notes.note:b"]);
  await stack.up(renamed);
  expect([calls, await statuses()]).toEqual([["create a", "create b"], ["b ready"]]);
});

async function halfReplaced(options?: ResourceOptions) {
  const context = setUp({
    diff: ({ name }, { input }) => ({ action: name === input.name ? "update" : "replace" }),
  });
  await context.stack.up(one({ name: "old", size: 1 }, options));
  context.gates.set("create a", broken("no"));
  await failureOf(context.stack.up(one({ name: "new", size: 2 }, options)));
  context.gates.clear();
  return context;
}

test("protect stops a replacement whose creation failed, and lets the program go back", async () => {
  const { stack, calls } = await halfReplaced();
  await expect(stack.up(one({ name: "new", size: 2 }, { protect: true }))).rejects.toThrow("is protected");
  await stack.up(one({ name: "old", size: 1 }, { protect: true }));
  expect(calls).not.toContain("delete a");
});

test("ignored paths keep their values through a replacement that failed", async () => {
  const options = { ignoreChanges: ["size"] };
  const { stack, live } = await halfReplaced(options);
  await stack.up(one({ name: "old", size: 2 }, options));
  expect(live.get("a")).toEqual({ name: "old", size: 1 });
});

test("an input is taken as it was when it was declared", async () => {
  const { stack, live } = setUp();
  const program: NotesProgram = ({ notes }) => {
    const input = { n: 0 };
    return Promise.all(["a", "b"].map((id) => (input.n++, notes.note(id, input))));
  };
  await stack.up(program);
  expect([...live.values()]).toEqual([{ n: 1 }, { n: 2 }]);
  expect((await stack.up(program)).changes).toEqual([]);
});

test("a diff that names no known action is refused", async () => {
  const { up, calls } = setUp({ diff: () => ({ action: "recreate" as never }) });
  await up({ a: {} });
  await expect(up({ a: {} })).rejects.toThrow('action: expected "same"');
  expect(calls).toEqual(["create a"]);
});

test.each([
  [{ protected: true }, "protected: unknown option"],
  [{ timeout: "soon" }, "timeout: expected milliseconds"],
  [{ ignoreChanges: ["a..b"] }, "ignoreChanges[0]: expected a path"],
])("the options %j are refused before any side effect", async (options, message) => {
  const { stack, calls } = setUp();
  await expect(stack.up(one({}, options as ResourceOptions))).rejects.toThrow(message);
  expect(calls).toEqual([]);
});
