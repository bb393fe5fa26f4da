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
    "the plan does not change its option retainOnDelete",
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
  let digest = "one";
  const dryRun = async () => ({ digest });
  const { up, store } = setUp({ dryRun }, { cipher: keyCipher("key") });
  await up({ a: { password: secret("hunter2"), n: 1 } });
  const noKey = () => Promise.reject(new LongshoreError("STATE_NO_KEY", "no key"));
  const next = { password: secret("swordfish"), n: 1 };
  const plan = await saved(
    setUp({ dryRun }, { state: store, cipher: { encrypt: noKey, decrypt: noKey } }).stack,
    inTurn({ a: next }),
  );
  await expect(up({ a: { ...next, n: 2 } }, { plan })).rejects.toThrow("at n");
  digest = "two";
  await expect(up({ a: next }, { plan })).rejects.toThrow("what it is made from has changed");
  digest = "one";
  expect(summary(await up({ a: next }, { plan }))).toEqual(["update a"]);
});

test("what a change is made from is pinned although its input has an assumed value", async () => {
  let files = "reviewed";
  const { stack, live } = setUp({
    plan: async () => ({ ip: knownAfterApply() }),
    dryRun: async ({ upstream }) => (upstream ? { digest: files + upstream } : {}),
  });
  const program = async ({ notes }) =>
    notes.note("b", { upstream: (await notes.note("a", { ip: "10.0.0.7" })).ip });
  const plan = await saved(stack, program);
  files = "edited";
  await expect(stack.up(program, { plan })).rejects.toThrow("what it is made from has changed");
  expect(live.size).toBe(0);
  files = "reviewed";
  expect(summary(await stack.up(program, { plan }))).toEqual(["create a", "create b"]);
});

test("a string that contains a secret is pinned apart from that secret", async () => {
  const { stack, up } = setUp();
  const notes = (image) => ({ login: { user: secret("postgres") }, db: { image } });
  const plan = await saved(stack, inTurn(notes("postgres:15")));
  for (const image of ["mysql:8", "postgres:16"])
    await expect(up(notes(image), { plan })).rejects.toThrow("at image");
  expect(summary(await up(notes("postgres:15"), { plan }))).toEqual(["create login", "create db"]);
});

const step = (subject, before, after, action = "update") => ({
  action,
  subject,
  fields: [{ path: "v", before, after }],
});

test.each([
  ["overwrites another value", undefined, [step("x", "hotfix", "new")], "change v of x otherwise"],
  ["writes another value", undefined, [step("x", "old", "other")], "change v of x otherwise"],
  ["is new", undefined, [step("y", undefined, "new", "create")], "it would also create y"],
  ["overwrites another value, with a digest", "d", [step("x", "hotfix", "new")], "change v of x otherwise"],
  ["is a new update, with a digest", "d", [step("y", "old", "new")], "it would also update y"],
])("a step that %s is refused", async (_, digest, later, message) => {
  let steps = [step("x", "old", "new")];
  const { stack, up } = setUp({ dryRun: async () => ({ steps, digest }) });
  const plan = await saved(stack, inTurn({ a: {} }));
  steps = later;
  await expect(up({ a: {} }, { plan })).rejects.toThrow(message);
});

test.each([
  ["another value", [{ subject: "x", path: "v", before: { tag: "hotfix" } }], "change v of x otherwise"],
  ["another field", [{ subject: "x", path: "w" }], "change w of x otherwise"],
  ["another part", [{ subject: "y", path: "v", before: { tag: "old" } }], "change v of y otherwise"],
])("an unchecked change that would overwrite %s is refused", async (_, later, message) => {
  const overwrites = [{ subject: "x", path: "v", before: { tag: "old" } }];
  let found: object = { steps: [step("x", "old", "new")], unchecked: ["no permission"], overwrites };
  const { stack, up, calls } = setUp({ dryRun: async () => found });
  const plan = await saved(stack, inTurn({ a: {} }));
  found = { steps: [step("x", "old", "defaulted")], overwrites: later };
  await expect(up({ a: {} }, { plan })).rejects.toThrow(message);
  expect(calls).toEqual([]);
  found = { ...found, overwrites };
  expect(summary(await up({ a: {} }, { plan }))).toEqual(["create a"]);
});

test("a plan has no digest of a secret that would be overwritten", async () => {
  const planFor = (word) => {
    const overwrites = [secret(word), `pg://${word}`, { [word]: 1 }].map((before) => ({
      subject: "x",
      path: "v",
      before,
    }));
    return saved(setUp({ dryRun: async () => ({ overwrites }) }).stack, inTurn({ a: { key: secret(word) } }));
  };
  expect(await planFor("hunter2")).toEqual(await planFor("swordfish"));
});

test("with a digest, steps may have random names and values", async () => {
  let draws = 0;
  const steps = () => [step("x", "a\nold\n", `a\n${++draws}\n`), { action: "run", subject: `job-${draws}` }];
  const { stack, up } = setUp({ dryRun: async () => ({ steps: steps(), digest: "d" }) });
  expect(summary(await up({ a: {} }, { plan: await saved(stack, inTurn({ a: {} })) }))).toEqual(["create a"]);
});

test("an earlier change of the run may alter what a later one overwrites", async () => {
  const { stack, up, live } = setUp({
    dryRun: async () => ({
      steps: [live.size > 0 ? step("x", "default", "new") : { action: "create", subject: "x" }],
    }),
  });
  const notes = { install: {}, configure: {} };
  expect(summary(await up(notes, { plan: await saved(stack, inTurn(notes)) }))).toHaveLength(2);
});

test.each(["protect", "retainOnDelete"])(
  "giving up %s is warned of, and needs a plan that does so",
  async (option) => {
    const { stack } = setUp();
    const program =
      (on) =>
      ({ notes }) =>
        notes.note("a", {}, { [option]: on });
    await stack.up(program(true));
    await expect(stack.up(program(false), { plan: await saved(stack, program(true)) })).rejects.toThrow(
      `the plan does not change its option ${option}`,
    );
    expect(await stack.resources()).toMatchObject([{ [option]: true }]);
    const { plan, changes, warnings } = await stack.plan(program(false));
    expect([changes, warnings]).toEqual([[], [expect.stringContaining("notes.note:a loses")]]);
    await stack.up(program(false), { plan });
    expect(await stack.resources()).toMatchObject([{ [option]: false }]);
  },
);

test("adopting what the stack already manages is warned of, and needs a plan that does so", async () => {
  const { stack } = setUp({ find: async () => ({}) });
  const program =
    (adopt) =>
    ({ notes }) =>
      notes.note("a", {}, { adopt });
  await stack.up(program(false));
  await expect(stack.up(program(true), { plan: await saved(stack, program(false)) })).rejects.toThrow(
    "the plan does not change its option adopt",
  );
  const { plan, warnings } = await stack.plan(program(true));
  expect(warnings).toEqual([expect.stringContaining("notes.note:a is adopted")]);
  await stack.up(program(true), { plan });
  expect((await stack.preview(program(true))).warnings).toBeUndefined();
});
