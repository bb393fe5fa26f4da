import { definePlugin, secret } from "@longshore/core";
import { expect, test } from "vitest";
import { broken, inTurn, type Note, type NotesProgram, setUp, summary } from "../../test/notes.js";

test("a preview lists what up then does, and has no effect, lock or write", async () => {
  const { stack, up, calls, writes } = setUp();
  await up({ a: { n: 1 }, b: { n: 1 }, c: {} });
  calls.length = writes.length = 0;
  const next = { a: { n: 1 }, b: { n: 2 }, d: { key: secret("k") } };
  const planned = await stack.preview(inTurn(next));
  expect([calls, writes, planned.partial, planned.unchanged]).toEqual([[], [], false, 1]);
  expect(planned.changes).toEqual((await up(next)).changes);
});

test("it calls no around, and tells the program that it is one", async () => {
  const { stack } = setUp({}, { plugins: [definePlugin({ name: "policy", around: broken("refused") })] });
  const { outputs } = await stack.preview(({ notes }, { preview }) =>
    notes.note("a", {}).then(() => preview),
  );
  expect(outputs).toBe(true);
});

test("what plan gives, and the outputs of unchanged resources, are real values", async () => {
  const { stack, up } = setUp({ plan: async ({ n }) => ({ n }) });
  await up({ a: { n: 1 } });
  const result = await stack.preview(async ({ notes }) => {
    const a = await notes.note("a", { n: 1 });
    return (await notes.note("b", { ...a })).n;
  });
  expect(result).toMatchObject({ partial: false, outputs: 1 });
});

test.each<[string, (output: Note) => unknown]>([
  ["reading it", (output) => output.ip],
  ["spreading it", (output) => ({ ...output })],
  ["testing for it", (output) => "ip" in output],
  ["serialising it", JSON.stringify],
  ["passing it on", (output) => output],
])("%s ends only that branch when it is unknown, and no deletion is listed", async (_, use) => {
  const { stack, up } = setUp();
  await up({ old: {} });
  const program: NotesProgram = ({ notes }) =>
    Promise.all([
      notes.note("a", {}).then((a) => notes.note("needs-a", { value: use(a) })),
      inTurn({ b: {}, c: {}, d: {} })({ notes }),
    ]);
  const result = await stack.preview(program);
  expect(summary(result)).toEqual(["create a", "create b", "create c", "create d"]);
  expect(result).toMatchObject({ partial: true, outputs: undefined, unreached: ["notes.note:old"] });
});

test("a program that swallows the unknown still gives a partial preview", async () => {
  const { stack } = setUp();
  const result = await stack.preview(({ notes }) =>
    notes
      .note("a", {})
      .then(({ ip }) => ip)
      .catch(() => "guess"),
  );
  expect(result).toMatchObject({ partial: true, outputs: undefined });
});

test("returning an unknown output whole leaves the plan complete", async () => {
  const { stack, up } = setUp();
  await up({ old: {} });
  const result = await stack.preview(({ notes }) => notes.note("a", {}));
  expect([summary(result), result.partial, result.outputs]).toEqual([
    ["create a", "delete old"],
    false,
    undefined,
  ]);
});

test.each<[string, (output: Note) => Note]>([
  ["reads", ({ ip }) => ({ ip })],
  ["passes on", (output) => ({ output })],
])("an up that %s an output kept from a preview fails, and deletes nothing", async (_, use) => {
  const { stack, up, live } = setUp();
  await up({ b: {} });
  let kept: Promise<Note> | undefined;
  const program: NotesProgram = async ({ notes }) =>
    notes.note("b", use(await (kept ??= notes.note("a", {}))));
  await stack.preview(program);
  await expect(stack.up(program)).rejects.toThrow("keep no output from one run for the next");
  expect([...live.keys()]).toEqual(["b"]);
});
