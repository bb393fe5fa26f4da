import { cpSync } from "node:fs";
import { join } from "node:path";
import * as core from "@longshore/core";
import { type } from "arktype";
import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "zod";
import { failureOf, type NoteKind, setUp } from "../test/notes.js";
import { scratchFolders } from "../test/scratch.js";

const scratch = scratchFolders();

test.each<[string, unknown]>([
  ["zod", z.object({ host: z.string(), ports: z.array(z.number()), ttl: z.number().default(60) })],
  [
    "zod, asynchronous",
    z
      .object({ host: z.string(), ports: z.array(z.number()), ttl: z.number().default(60) })
      .refine(async () => true),
  ],
  ["valibot", v.object({ host: v.string(), ports: v.array(v.number()), ttl: v.optional(v.number(), 60) })],
  ["arktype", type({ host: "string", ports: "number[]", ttl: "number = 60" })],
])(
  "a %s schema reports every problem with its path, and its defaults reach the resource",
  async (_, check) => {
    const { up, live, calls } = setUp({ check: check as NoteKind["check"] });
    const { cause } = await failureOf(up({ a: { ports: [80, "443"] } }));
    expect(cause).toMatchObject({
      code: "INVALID_INPUT",
      details: { issues: [{ path: "host" }, { path: "ports[1]" }] },
    });
    expect(calls).toEqual([]);
    await up({ a: { host: "h", ports: [] } });
    expect(live.get("a")).toEqual({ host: "h", ports: [], ttl: 60 });
  },
);

test("a plugin built on another installed copy of core shares secrets, errors and extension points", async () => {
  const copy = scratch();
  for (const part of ["dist", "package.json"])
    cpSync(join(import.meta.dirname, "../../core", part), join(copy, part), { recursive: true });
  const other: typeof core = await import(join(copy, "dist/index.js"));
  expect(other.LongshoreError).not.toBe(core.LongshoreError);

  const plugins = [
    core.definePlugin({
      name: "extra",
      contributes: [core.defineExtensionPoint("acme.zones").contribute("eu")],
    }),
  ];
  const { stack, up, store } = setUp(
    {
      check: (input) =>
        input.bad ? Promise.reject(other.invalidInput("x", [{ path: "bad", message: "is set" }])) : input,
      create: async ({ password }, { extensions }) => ({
        zones: extensions(other.defineExtensionPoint("acme.zones")),
        token: other.secret(`token for ${other.reveal(password)}`),
      }),
    },
    { plugins },
  );

  const { outputs } = await stack.up(({ notes }) => notes.note("a", { password: core.secret("hunter2") }));
  expect([outputs.zones, core.reveal(outputs.token)]).toEqual([["eu"], "token for hunter2"]);
  expect(JSON.stringify([...(await store.read("test"))])).not.toContain("hunter2");
  expect((await up({ a: { password: other.secret("hunter2") } })).changes).toEqual([]);

  const error = await failureOf(up({ a: { bad: true } }));
  expect(error).toBeInstanceOf(other.LongshoreError);
  expect(error).toMatchObject({
    retryable: false,
    message: expect.stringContaining("for notes.note:a: bad: is set"),
  });
});
