import { type Change, definePlugin, type Plugin } from "@longshore/core";
import { expect, test } from "vitest";
import { broken, failureOf, setUp } from "../../test/notes.js";

const withAround = (around: (change: Change, next: () => Promise<unknown>) => Promise<unknown>) =>
  setUp({}, { plugins: [{ name: "policy", around } as Plugin] });

test("around wraps each change, the first plugin outermost", async () => {
  const wrapper = (name: string) =>
    definePlugin({
      name,
      async around({ action, address, paths, input }, next) {
        calls.push(`${name}: ${action} ${address} [${paths.join()}] ${JSON.stringify(input)}`);
        return next().finally(() => calls.push(`${name}: done`));
      },
    });
  const { up, calls } = setUp({}, { plugins: [wrapper("outer"), wrapper("inner")] });
  await up({ a: { n: 1 } });
  calls.length = 0;
  await up({ a: { n: 2 } });
  await up({ a: { n: 2 } });
  expect(calls).toEqual([
    'outer: update notes.note:a [n] {"n":2}',
    'inner: update notes.note:a [n] {"n":2}',
    "update a",
    "inner: done",
    "outer: done",
  ]);
});

test.each([
  ["throws", broken("not on Fridays"), "not on Fridays"],
  ["does not call next", async () => undefined, 'plugin "policy" returned without calling next()'],
])("an around that %s refuses the change, and nothing is left in doubt", async (_, around, message) => {
  const { up, calls, statuses } = withAround(around);
  await expect(up({ a: {} })).rejects.toThrow(message);
  expect([calls, await statuses()]).toEqual([[], []]);
});

test("an around cannot hide a failure, or run a change twice", async () => {
  const { up, gates, calls } = withAround((_, next) =>
    next()
      .catch(next)
      .catch(() => undefined),
  );
  gates.set("create a", broken("real"));
  await expect(up({ a: {} })).rejects.toThrow("real");
  expect(calls).toEqual(["create a"]);
});

test("approve is asked before each change", async () => {
  const { up, live } = setUp();
  await up({ a: {} });
  const error = await failureOf(up({ b: {} }, { approve: ({ action }) => action !== "delete" }));
  expect(error.cause).toMatchObject({ code: "STACK_REFUSED", subject: "notes.note:a" });
  expect([...live.keys()]).toEqual(["a", "b"]);
});

test("an around that calls next after it has returned starts nothing", async () => {
  let late!: () => Promise<unknown>;
  const plugin = definePlugin({ name: "late", around: async (_, next) => (late = next) as never });
  const { stack, calls } = setUp({}, { plugins: [plugin] });
  await failureOf(stack.up(({ notes }) => notes.note("a", {}).catch(() => late())));
  expect(calls).toEqual([]);
});

test("a run that waits for approval can be cancelled", async () => {
  const stop = new AbortController();
  const approve = () => (stop.abort(), new Promise<boolean>(() => undefined));
  expect((await failureOf(setUp().up({ a: {} }, { approve, signal: stop.signal }))).code).toBe("ABORTED");
});

test("the deletion of what was replaced is marked as such", async () => {
  const { up } = setUp({ update: undefined });
  await up({ a: { n: 1 } });
  const seen: unknown[] = [];
  await up({ a: { n: 2 } }, { approve: ({ action, reason }) => seen.push([action, reason]) > 0 });
  expect(seen).toEqual([
    ["replace", undefined],
    ["delete", "replaced"],
  ]);
});
