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

test("masking an error leaves the plugin's own objects as they are", async () => {
  const client = { headers: { authorization: "Bearer hunter2" } };
  const { up } = setUp({ create: () => Promise.reject(Object.assign(new Error("401"), { client })) });
  expect(everything(await failureOf(up({ a: { password: secret("hunter2") } })))).not.toContain("hunter2");
  expect(client.headers.authorization).toBe("Bearer hunter2");
});

test.each([
  ["before it", ["owner", "leaker"]],
  ["after it", ["leaker", "owner"]],
])(
  "an output that holds a secret declared %s is encrypted in state, and reaches the program whole",
  async (_, order) => {
    const key = Buffer.from("00ff10fe20fd30fc", "hex");
    const leaks = {
      line: "> second line",
      bytes: Buffer.concat([Buffer.from("k"), key]),
      encoded: btoa("u:hunter2"),
      keys: { hunter2: 1 },
    };
    const { stack, store } = setUp({ create: async (_, { id }) => (id === "leaker" ? leaks : {}) });
    const inputs = {
      leaker: {},
      owner: { password: secret("hunter2"), key: secret(key), pem: secret("first line\nsecond line") },
    };
    const program = async ({ notes }) => {
      const outputs = {};
      for (const id of order) outputs[id] = await notes.note(id, inputs[id]);
      return outputs.leaker;
    };
    expect((await stack.up(program)).outputs).toEqual(leaks);
    expect(await stack.up(program)).toMatchObject({ outputs: leaks, changes: [] });
    expect(await stack.outputs()).toEqual(leaks);
    const shown = everything(await store.read("test"), await stack.outputs({ concealOutputs: true }));
    for (const text of ["hunter2", "second line", leaks.encoded, leaks.bytes.toString("base64")])
      expect(shown).not.toContain(text);
  },
);

test("another resource's secret is masked in events and errors", async () => {
  const { up, gates, events } = setUp();
  gates.set("create b", () => Promise.reject(new Error("saw hunter2")));
  expect(
    everything(await failureOf(up({ a: { password: secret("hunter2") }, b: {} })), events),
  ).not.toContain("hunter2");
});

test("a secret that equals a word of the state's format breaks nothing", async () => {
  const { up, gates, statuses } = setUp();
  gates.set("create b", () => Promise.reject(new Error("no")));
  await failureOf(up({ a: { words: secret(["create", "input", "current", 1024]) }, b: {} }));
  expect(await statuses()).toEqual(["a ready", "b creating"]);
});

test("a secret in a template string is refused, and a real [secret] section is not", async () => {
  const { up, live } = setUp();
  await expect(up({ a: { content: `PASSWORD=${secret("hunter2")}` } })).rejects.toThrow(
    "content: holds a secret() that was converted to a string",
  );
  await up({ a: { content: "[secret]\nkey = 1\n" } });
  expect(live.size).toBe(1);
});

test("an object that is encrypted for one of its keys keeps its secrets masked, and affects no other", async () => {
  const { stack, gates } = setUp();
  const program = async ({ notes }) => {
    await notes.note("a", {
      user: secret("postgres"),
      values: { postgres: true, name: "db", password: secret("hunter2") },
    });
    return { name: "shop" };
  };
  await stack.up(program);
  expect((await stack.up(program, { concealOutputs: true })).outputs).toEqual({ name: "shop" });
  gates.set("delete a", () => Promise.reject(new Error("saw hunter2")));
  expect(everything(await failureOf(stack.destroy()))).not.toContain("hunter2");
});

test("a value stays masked after the secret in it has left the stack", async () => {
  const { stack, up } = setUp();
  await up({ a: { password: secret("hunter2") }, b: { url: "pg://app:hunter2@db" } });
  await stack.forget(["notes.note:a"]);
  expect(everything(await stack.plan(({ notes }) => notes.note("b", { url: "other" })))).not.toContain(
    "hunter2",
  );
});
