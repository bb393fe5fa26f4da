import { readFileSync } from "node:fs";
import { join } from "node:path";
import { secret } from "@longshore/core";
import { fileState, keyCipher } from "@longshore/engine";
import { expect, test } from "vitest";
import { setUp } from "../../test/notes.js";
import { scratchFolders } from "../../test/scratch.js";

const scratch = scratchFolders();

const [cipher, next] = [keyCipher("old"), keyCipher("next")];
const notes = {
  a: { password: secret("hunter2"), url: "pg://app:hunter2@db", odd: { $: "secret", value: "plain" } },
};

test.each(["test", "renamed"])(
  "exported state opens whole in another store, as the stack %s",
  async (name) => {
    const from = setUp({}, { cipher });
    await from.up(notes);
    const exported = JSON.parse(JSON.stringify(await from.stack.exportState()));
    const { stack, up } = setUp({}, { cipher, name });
    await stack.importState(exported);
    await stack.importState(exported);
    expect((await up(notes)).changes).toEqual([]);
  },
);

test("an import replaces other state only with force, and a newer export never", async () => {
  const [from, to] = [setUp(), setUp()];
  await Promise.all([from.up({ a: {} }), to.up({ b: {} })]);
  const exported = await from.stack.exportState();
  await expect(to.stack.importState(exported)).rejects.toMatchObject({ code: "STATE_NOT_EMPTY" });
  await expect(to.stack.importState({ ...exported, version: 2 }, { force: true })).rejects.toMatchObject({
    code: "STATE_TOO_NEW",
  });
  await to.stack.importState(exported, { force: true });
  expect(await to.statuses()).toEqual(["a ready"]);
});

test("a rotation is one write, can be repeated, and leaves nothing under the old key", async () => {
  const directory = scratch();
  const { stack, up, writes } = setUp({}, { cipher, state: fileState(directory) });
  await up({ ...notes, large: { text: "x".repeat(10_000) } });
  const file = () => readFileSync(join(directory, "test.jsonl"), "utf8");
  const [oldSalt] = /aes256gcm-scrypt\.[\w-]+/.exec(file());
  writes.length = 0;
  await stack.rotateKey(next);
  expect([writes.filter((keys) => keys.length > 0).length, file().includes(oldSalt)]).toEqual([1, false]);
  await stack.rotateKey(next);
  await expect(up(notes)).rejects.toMatchObject({ code: "STATE_WRONG_KEY" });
  expect((await setUp({}, { cipher: next, state: fileState(directory) }).up(notes)).unchanged).toBe(1);
});

test("an export that differs from the state only in a secret is not taken for it", async () => {
  const { stack, up } = setUp({}, { cipher });
  await up({ a: { password: secret("hunter2") } });
  const backup = await stack.exportState();
  await up({ a: { password: secret("swordfish") } });
  await expect(stack.importState(backup)).rejects.toMatchObject({ code: "STATE_NOT_EMPTY" });
});
