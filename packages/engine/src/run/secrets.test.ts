import { inspect } from "node:util";
import { reveal, type Secret, secret } from "@longshore/core";
import { expect, test } from "vitest";
import { failureOf, type Note, setUp } from "../../test/notes.js";

const everything = (...values: unknown[]) => inspect(values, { depth: null, maxStringLength: null });
const leak = (input: Note) => `login with ${reveal(input.password as Secret)} failed`;

test("a secret that a resource lets slip shows in no event, error or state", async () => {
  const { up, events, store } = setUp({
    async create(input, { emit }) {
      emit({ type: "notes.log", subject: leak(input), message: leak(input) });
      throw new Error("outer", {
        cause: Object.assign(new Error(leak(input)), { body: { said: leak(input) } }),
      });
    },
  });
  const error = await failureOf(up({ a: { password: secret("hunter2") } }));
  const seen = everything(error, events, await store.read("test"));
  expect(seen).toContain("login with [secret] failed");
  expect(seen).not.toContain("hunter2");
});

test("nor does one that check or the program lets slip", async () => {
  const input = { password: secret("hunter2") };
  const checking = setUp({ check: (given) => Promise.reject(new Error(leak(given))) });
  const { stack } = setUp();
  const errors = [
    await failureOf(checking.up({ a: input })),
    await failureOf(
      stack.up(async ({ notes }) => Promise.reject(new Error(leak(await notes.note("a", input))))),
    ),
  ];
  expect(everything(errors)).not.toContain("hunter2");
});

test("a diff names a changed secret, and shows neither side nor its keys", async () => {
  const { up } = setUp();
  await up({ a: { password: "was-plain", env: secret({ HIDDEN: "one" }) } });
  const { changes } = await up({ a: { password: secret("hunter2"), env: secret({ HIDDEN: "two" }) } });
  expect(changes[0]?.fields).toEqual(
    ["env", "password"].map((path) => ({ path, before: "[secret]", after: "[secret]" })),
  );
});
