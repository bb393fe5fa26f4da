import { definePlugin, defineResource, LongshoreError } from "@longshore/core";
import { expect, onTestFinished, test, vi } from "vitest";
import { broken, failureOf, setUp } from "../../test/notes.js";
import { createStack, memoryState } from "../index.js";

async function afterFailedCreate(...options: Parameters<typeof setUp>) {
  const context = setUp(...options);
  context.gates.set("create a", broken("refused", "ECONNREFUSED"));
  await failureOf(context.up({ a: { host: "typo" } }));
  context.calls.length = 0;
  return context;
}

test("intent is in the store before each side effect begins", async () => {
  const { up, gates, statuses } = setUp();
  const seen: string[] = [];
  for (const verb of ["create", "update", "delete"])
    gates.set(`${verb} a`, async () => seen.push(...(await statuses())));
  for (const notes of [{ a: { n: 1 } }, { a: { n: 2 } }, {}]) await up(notes as never);
  expect(seen).toEqual(["a creating", "a updating", "a deleting"]);
});

test("an unfinished creation is repeated if it is still wanted", async () => {
  const { up, gates, calls } = await afterFailedCreate();
  gates.clear();
  expect((await up({ a: { host: "typo" } })).changes).toMatchObject([
    { action: "create", reason: "interrupted" },
  ]);
  expect(calls).toEqual(["create a!"]);
});

test("it is discarded if the input has changed", async () => {
  const { up, gates, calls } = await afterFailedCreate();
  gates.clear();
  await up({ a: { host: "right" } });
  expect(calls).toEqual(["discard a!", "create a!"]);
});

test("without discard, it is finished and then deleted", async () => {
  const { stack, gates, calls } = await afterFailedCreate({ discard: undefined });
  gates.clear();
  await stack.destroy();
  expect(calls).toEqual(["create a!", "delete a!"]);
});

test("an input that never worked does not block its own correction", async () => {
  const { up, gates, events, statuses } = await afterFailedCreate();
  gates.clear();
  gates.set("discard a", broken("refused", "ECONNREFUSED"));
  await up({ a: { host: "right" } });
  expect(events.find(({ type }) => type === "stack.warning")?.message).toContain(
    "taken to have left nothing",
  );
  expect(await statuses()).toEqual(["a ready"]);
});

test("one that cannot be cleared up stays in state, and the error gives the way out", async () => {
  const { stack, gates, statuses } = await afterFailedCreate();
  gates.set("discard a", broken("denied", "EACCES"));
  const { cause } = await failureOf(stack.destroy());
  expect(cause).toMatchObject({
    code: "STACK_IN_DOUBT",
    message: expect.stringContaining("longshore state forget"),
  });
  expect(await statuses()).toEqual(["a creating"]);
});

test("an unfinished update is redone even if the program has gone back", async () => {
  const { up, gates, calls } = setUp();
  await up({ a: { n: 1 } });
  gates.set("update a", broken("half"));
  await failureOf(up({ a: { n: 2 } }));
  gates.clear();
  await up({ a: { n: 1 } });
  expect(calls.at(-1)).toBe("update a!");
});

test("going back after an unfinished replacement takes the old thing back, and deletes the new one", async () => {
  const deleted: unknown[] = [];
  const { stack, up } = setUp({ update: undefined, delete: async ({ input }) => void deleted.push(input) });
  await up({ a: { n: 1 } });
  await failureOf(stack.up(({ notes }) => notes.note("a", { n: 2 }).then(broken("later"))));
  expect(await stack.resources()).toMatchObject([{ replaced: 1 }]);
  await up({ a: { n: 1 } });
  expect(deleted).toEqual([{ n: 2 }]);
});

const taken = () => Promise.reject(new LongshoreError("STACK_ALREADY_EXISTS", "That name is taken."));

test("a creation that finds another's thing leaves nothing in doubt, so no later run takes or deletes it", async () => {
  const { stack, up, gates, calls, store } = setUp();
  gates.set("create a", taken);
  await failureOf(up({ a: {} }));
  await failureOf(up({ a: {} }));
  expect((await store.read("test")).size).toBe(0);
  await stack.destroy();
  expect(calls).toEqual(["create a", "create a"]);
});

test("a replacement that finds another's thing leaves the old one as it was", async () => {
  const { up, gates } = setUp({ update: undefined });
  await up({ a: { n: 1 } });
  gates.set("create a", taken);
  await failureOf(up({ a: { n: 2 } }));
  expect((await up({ a: { n: 1 } })).changes).toEqual([]);
});

test("finding another's thing does not lift the doubt about an earlier attempt", async () => {
  const { up, gates, statuses } = await afterFailedCreate();
  gates.set("create a", taken);
  await failureOf(up({ a: { host: "typo" } }));
  expect(await statuses()).toEqual(["a creating"]);
});

test("concurrent creations share one write for their intents and proposed checkpoints, and one for their results", async () => {
  // A write waits only a few milliseconds for another to join it.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const store = memoryState();
  let writes = 0;
  const lock: typeof store.lock = async (...args) => {
    const held = await store.lock(...args);
    return { ...held, write: (changes) => (writes++, held.write(changes)) };
  };
  const thing = defineResource({
    check: (turns: number) => turns,
    async find(turns, { proposeCheckpoint }) {
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      proposeCheckpoint?.({ turns });
      return undefined;
    },
    async create(turns, { checkpoint, saveCheckpoint }) {
      if (turns === 0) throw new LongshoreError("INVALID_INPUT", "Refused.");
      await saveCheckpoint?.({ turns });
      return checkpoint;
    },
  });
  const plugins = [definePlugin({ name: "my", resources: { thing } })];
  const stack = createStack({ name: "shop", plugins, state: { ...store, lock } });

  await failureOf(stack.up(({ my }) => my.thing("refused", 0)));
  expect(await stack.resources()).toEqual([]);
  writes = 0;
  const { outputs } = await stack.up(({ my }) =>
    Promise.all([1, 4].map((turns) => my.thing(`t${turns}`, turns))),
  );
  expect([outputs, writes]).toEqual([[{ turns: 1 }, { turns: 4 }], 2]);
});
