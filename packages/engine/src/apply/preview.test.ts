import {
  definePlugin,
  defineResource,
  invalidInput,
  knownAfterApply,
  LongshoreError,
  secret,
} from "@longshore/core";
import { createStack, keyCipher, memoryState } from "@longshore/engine";
import { expect, test } from "vitest";
import { broken, inTurn, setUp, summary } from "../../test/notes.js";

const chain =
  (v, more = {}) =>
  async ({ notes }) => {
    const { ip } = await notes.note("a", { v, ip: "10.0.0.7" });
    await notes.note("b", { upstream: `server ${ip};`, ...more });
    if (v === 1) await notes.note("old", {});
  };
const withPlaceholder = {
  plan: async (_, { priorOutput }) => (priorOutput ? {} : { ip: knownAfterApply() }),
};

test("a changed resource gives its stored outputs, and what follows is marked as assumed", async () => {
  const { stack } = setUp(withPlaceholder);
  await stack.up(chain(1));
  const { changes, partial, unreached } = await stack.preview(chain(2));
  expect([changes.map(({ action, id, assumed }) => [action, id, assumed]), partial, unreached]).toEqual([
    [
      ["update", "a", undefined],
      ["delete", "old", true],
    ],
    true,
    [],
  ]);
});

test("a placeholder survives a template string, and is shown", async () => {
  const { changes } = await setUp(withPlaceholder).stack.preview(chain(1));
  expect(summary({ changes })).toEqual(["create a", "create b", "create old"]);
  expect(changes[1]).toMatchObject({
    assumed: true,
    fields: [{ path: "upstream", after: `"server ${knownAfterApply()};"` }],
  });
});

test("an input is not failed for a placeholder, but for anything else", async () => {
  const check = (input) => {
    const issues = ["upstream", "port"]
      .filter((key) => /[^\w .;]/.test(input[key] ?? ""))
      .map((path) => ({ path, message: "is malformed" }));
    return issues.length > 0 ? Promise.reject(invalidInput("note", issues)) : input;
  };
  const { stack } = setUp({ ...withPlaceholder, check });
  expect((await stack.preview(chain(1))).changes[1]).toMatchObject({
    action: "create",
    assumed: true,
    unchecked: [expect.any(String)],
  });
  await expect(stack.preview(chain(1, { port: "?" }))).rejects.toThrow("notes.note:b: port: is malformed");
});

test("a program that throws on a placeholder ends the preview with a warning", async () => {
  const { stack } = setUp(withPlaceholder);
  const result = await stack.preview(async ({ notes }) => new URL((await notes.note("a", {})).ip));
  expect([result.partial, ...result.warnings]).toEqual([true, expect.stringContaining("Invalid URL")]);
});

test("what dryRun finds is in the result and the event, as line diffs with secrets masked", async () => {
  const fields = [{ path: "conf", before: "a\nlog = info\n", after: "a\nlog = debug\npassword = hunter2\n" }];
  const { stack, events } = setUp({
    dryRun: async () => ({
      steps: [{ action: "update", subject: "ConfigMap c", fields }],
      warnings: ["loses size"],
    }),
  });
  const { changes } = await stack.preview(inTurn({ a: { password: secret("hunter2") } }));
  expect(changes[0].steps[0].fields[0].diff).toBe(
    "@@ -1,2 +1,3 @@\n a\n-log = info\n+log = debug\n+password = [secret]",
  );
  expect(events[0].message).toMatch(/~ update ConfigMap c.*\+log = debug.*warning: loses size/s);
});

test("what fails a dryRun fails the preview", async () => {
  await expect(setUp({ dryRun: broken("no such chart") }).stack.preview(inTurn({ a: {} }))).rejects.toThrow(
    "no such chart",
  );
});

test("check is told of the files that earlier changes would write", async () => {
  const asked = [];
  const { stack } = setUp({
    check: (input, context) => (input.source && asked.push(context?.willWrite(input.source)), input),
    dryRun: async ({ to }) => ({ writes: to ? [to] : [] }),
  });
  const sources = ["out/web", "out/web/index.json", "out", "out/web2"];
  await stack.preview(
    inTurn({ a: { to: "out/web" }, ...Object.fromEntries(sources.map((source) => [source, { source }])) }),
  );
  expect(asked).toEqual([true, true, true, false]);
});

test("without the key, a preview says what it could not compare", async () => {
  const { up, store } = setUp({}, { cipher: keyCipher("key") });
  await up({ a: { password: secret("hunter2") }, b: { password: secret("hunter2"), n: 1 } });
  const noKey = () => Promise.reject(new LongshoreError("STATE_NO_KEY", "no key"));
  const { stack } = setUp({}, { state: store, cipher: { encrypt: noKey, decrypt: noKey } });
  const program = inTurn({ a: { password: secret("other-word") }, b: { password: secret("hunter2"), n: 2 } });
  const note = expect.stringContaining("password could not be compared");
  expect(await stack.preview(program)).toMatchObject({
    partial: true,
    changes: [{ id: "b", paths: ["n"], unchecked: [note] }],
    unchecked: [{ address: "notes.note:a", message: note }],
  });
  await expect(stack.up(program)).rejects.toMatchObject({ code: "STATE_NO_KEY" });
});

test("each plugin has a runKey of its own in each run, so that two clusters share no forecast", async () => {
  const keys: unknown[] = [];
  const note = defineResource({
    check: (input) => input,
    create: async () => ({}),
    dryRun: async (_input, _prior, { runKey }) => (keys.push(runKey), {}),
  });
  const plugins = ["eu", "us"].map((name) => definePlugin({ name, resources: { note } }));
  const stack = createStack({ name: "shop", plugins, state: memoryState() });
  const program = async ({ eu, us }) =>
    [await eu.note("a", {}), await eu.note("b", {}), await us.note("a", {})].length;
  await stack.preview(program);
  await stack.preview(program);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 3, 3, 5]);
});
