import { isSecret, revealAll, secret } from "@longshore/core";
import { sameValue } from "@longshore/core/internal";
import fc from "fast-check";
import { expect, test } from "vitest";
import { failureOf, setUp } from "../../test/notes.js";

test("whatever can be stored comes back equal, and then counts as unchanged", async () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.string(), fc.boolean(), fc.constant(null), fc.bigInt(), fc.double(), fc.uint8Array()),
      fc.date({ noInvalidDate: true }),
      fc.array(fc.option(tie("value"), { nil: undefined }), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("$", "value", "__proto__", "constructor", "a"), tie("value")),
      tie("value").map(secret),
    ),
  }));
  const property = fc.asyncProperty(value, async (stored) => {
    const { stack, up } = setUp();
    await stack.up(({ notes }) => notes.note("a", { stored }));
    expect(sameValue(await stack.outputs(), { stored })).toBe(true);
    expect((await up({ a: { stored } })).changes).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: 200 });
});

test("a Buffer stays a Buffer, and a secret within a secret stays one", async () => {
  const { stack } = setUp();
  await stack.up(() => [Buffer.from("x"), secret({ inner: secret("y") })]);
  const [bytes, outer] = (await stack.outputs()) as [Buffer, ReturnType<typeof secret<{ inner: unknown }>>];
  expect([Buffer.isBuffer(bytes), isSecret(outer.reveal().inner), revealAll(outer)]).toEqual([
    true,
    true,
    { inner: "y" },
  ]);
});

const cycle: Record<string, unknown> = {};
cycle.self = [cycle];

test("a cyclic input is refused where the cycle closes", async () => {
  const { cause } = await failureOf(setUp().up({ a: cycle }));
  expect(cause).toMatchObject({ code: "INVALID_INPUT", details: { issues: [{ path: "self[0]" }] } });
});

test.each([
  [{ hooks: [() => 0] }, "input.hooks[0] is a function"],
  [{ ip: Promise.resolve() }, "input.ip is a promise that was not awaited"],
  [{ tags: new Map() }, "input.tags is an instance of Map"],
])("an input that cannot be stored is refused with its path (%#)", async (input, message) => {
  const { up, calls } = setUp();
  expect((await failureOf(up({ a: input }))).cause).toMatchObject({
    code: "STATE_UNSTORABLE",
    message: expect.stringContaining(message),
  });
  expect(calls).toEqual([]);
});

test("an output that cannot be stored leaves its resource in doubt, so that it is not lost", async () => {
  const { stack, up, statuses } = setUp({ create: async () => ({ close() {} }) });
  await expect(up({ a: {} })).rejects.toThrow("output.close is a function");
  expect(await statuses()).toEqual(["a creating"]);
  await expect(stack.up(() => ({ f: () => 0 }))).rejects.toThrow("outputs.f is a function");
});
