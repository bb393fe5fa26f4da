import { knownAfterApply, LongshoreError, secret } from "@longshore/core";
import { keyCipher } from "@longshore/engine";
import { expect, test } from "vitest";
import { failureOf, inTurn, setUp, summary } from "../../test/notes.js";

const saved = async (stack, program, options?) =>
  JSON.parse(JSON.stringify((await stack.plan(program, options)).plan));

test("up does what the plan shows", async () => {
  const { stack, up } = setUp();
  await up({ a: { n: 1 }, b: {} });
  const next = { a: { n: 2 }, c: {} };
  expect(summary(await up(next, { plan: await saved(stack, inTurn(next)) }))).toEqual([
    "update a",
    "create c",
    "delete b",
  ]);
});

test.each([
  ["another value", { first: {}, a: { n: 3 }, b: {} }, "its input differs from the plan's at n"],
  ["another field", { first: {}, a: { n: 2, m: 1 }, b: {} }, "its input differs from the plan's at m"],
  [
    "a creation",
    { first: {}, a: { n: 2 }, b: {}, c: {} },
    "Refused to create notes.note:c: the plan does not have",
  ],
  ["a deletion", { first: {}, a: { n: 2 } }, "Refused to delete notes.note:b"],
])("%s that the plan lacks is refused before the first change", async (_, actual, message) => {
  const { stack, up, calls } = setUp();
  await up({ a: { n: 1 }, b: {} });
  const plan = await saved(stack, inTurn({ first: {}, a: { n: 2 }, b: {} }));
  calls.length = 0;
  const { cause } = await failureOf(up(actual, { plan }));
  expect([cause, calls]).toMatchObject([
    { code: "STACK_PLAN_MISMATCH", message: expect.stringContaining(message) },
    [],
  ]);
});

test("a change that only the real run comes upon is refused too", async () => {
  const { stack, live } = setUp();
  const program = ({ notes }, { preview }) => notes.note("a", { n: preview ? 1 : 2 });
  await expect(stack.up(program, { plan: await saved(stack, program) })).rejects.toThrow(
    "differs from the plan's at n",
  );
  expect(live.size).toBe(0);
});

test("it is refused if state has moved on, or what the change is made from", async () => {
  let digest = "one";
  const { stack, up } = setUp({ dryRun: async () => ({ digest }) });
  await up({ a: { n: 1 } });
  const plan = await saved(stack, inTurn({ a: { n: 2 } }));
  await up({ a: { n: 5 } });
  await expect(up({ a: { n: 2 } }, { plan })).rejects.toThrow("would change n otherwise than the plan shows");
  digest = "two";
  await expect(up({ a: { n: 2 } }, { plan })).rejects.toThrow("what it is made from has changed");
});

test("an assumed value may turn out otherwise, and the values beside it may not", async () => {
  const { stack } = setUp({ plan: async () => ({ ip: knownAfterApply() }) });
  const program =
    (port) =>
    async ({ notes }) => {
      const { ip } = await notes.note("a", { ip: "10.0.0.7" });
      await notes.note("b", { upstream: `server ${ip};`, port });
    };
  const plan = await saved(stack, program(80));
  await expect(stack.up(program(81), { plan })).rejects.toThrow("at port");
  expect(summary(await stack.up(program(80), { plan }))).toEqual(["create a", "create b"]);
});

test("a plan holds no secret, and nothing that depends on one", async () => {
  const { stack } = setUp();
  const planFor = (word) =>
    saved(stack, inTurn({ a: { password: secret(word), url: `pg://app:${word}@db` } }));
  expect(await planFor("hunter2")).toEqual(await planFor("swordfish"));
});

test("a newer plan, another stack's and a malformed one are refused", async () => {
  const { stack, up } = setUp();
  const plan = await saved(stack, () => 0);
  const codes = [{ version: 2 }, { stack: "other" }, { changes: [1] }].map(
    async (edit) => (await failureOf(up({}, { plan: { ...plan, ...edit } }))).code,
  );
  expect(await Promise.all(codes)).toEqual(["STACK_PLAN_TOO_NEW", "STACK_PLAN_MISMATCH", "INVALID_INPUT"]);
});

test("a planned deletion does not cover another thing at that address", async () => {
  const { stack, up, live } = setUp();
  await up({ a: { name: "scratch" } });
  const plan = await saved(stack, () => 0);
  await up({ a: { name: "prod" } });
  await expect(up({}, { plan })).rejects.toThrow("Refused to delete notes.note:a: its input differs");
  expect(live.size).toBe(1);
});

test("a replacement does not delete the old thing if the plan retained it", async () => {
  const { stack, calls } = setUp({ update: undefined });
  const program =
    (n, retainOnDelete) =>
    ({ notes }) =>
      notes.note("a", { n }, { retainOnDelete });
  await stack.up(program(1, true));
  await expect(stack.up(program(2, false), { plan: await saved(stack, program(2, true)) })).rejects.toThrow(
    "Refused to delete",
  );
  await stack.up(program(2, false), { plan: await saved(stack, program(2, false)) });
  expect(calls).toEqual(["create a", "create a", "delete a"]);
});

test("a value that only equals an assumed one is held to the plan", async () => {
  const { stack } = setUp();
  const program =
    (v, replicas) =>
    async ({ notes }) =>
      notes.note("b", { of: (await notes.note("a", { v, rev: 1 })).rev, replicas, v });
  await stack.up(program(7, 1));
  const plan = await saved(stack, program(8, 1));
  await expect(stack.up(program(8, 0), { plan })).rejects.toThrow("at replicas");
});

test("a plan that was made without the key lets a secret change, and nothing else", async () => {
  const { up, store } = setUp({}, { cipher: keyCipher("key") });
  await up({ a: { password: secret("hunter2"), n: 1 } });
  const noKey = () => Promise.reject(new LongshoreError("STATE_NO_KEY", "no key"));
  const next = { password: secret("swordfish"), n: 1 };
  const plan = await saved(
    setUp({}, { state: store, cipher: { encrypt: noKey, decrypt: noKey } }).stack,
    inTurn({ a: next }),
  );
  await expect(up({ a: { ...next, n: 2 } }, { plan })).rejects.toThrow("at n");
  expect(summary(await up({ a: next }, { plan }))).toEqual(["update a"]);
});
