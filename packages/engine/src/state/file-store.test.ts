import { execFile, spawnSync } from "node:child_process";
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { revealAll } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { checkModel, seeds } from "../../test/model.js";
import { setUp } from "../../test/notes.js";
import { scratchFolders } from "../../test/scratch.js";
import { testStoreContract } from "../../test/store-contract.js";
import { keyCipher } from "./cipher.js";
import { fileState } from "./file-store.js";

const scratch = scratchFolders();

testStoreContract(async () => {
  const folder = scratch();
  return {
    store: fileState(folder),
    async expire(stack) {
      const lock = join(folder, `${stack}.lock`);
      for (const owner of readdirSync(lock)) utimesSync(join(lock, owner), 0, 0);
    },
    leftovers: async () => readdirSync(folder),
  };
});

test.for(seeds(1))("the world converges after a fault at any step (seed %i)", async (seed) => {
  const folder = scratch();
  await checkModel(fileState(folder), seed, { size: 4, concurrency: 8 });
  expect(readdirSync(folder)).toEqual([]);
});

describe("the file", () => {
  function open() {
    const folder = scratch();
    return {
      ...setUp({}, { state: fileState(folder), cipher: keyCipher("fixture") }),
      file: join(folder, "test.jsonl"),
    };
  }

  test("is private, gets only what changed appended, and does not grow without bound", async () => {
    const { up, file } = open();
    const notes = (n: number) => ({ large: { text: "x".repeat(2000) }, small: { n } });
    await up(notes(0));
    const before = readFileSync(file, "utf8");
    await up(notes(1));
    const after = readFileSync(file, "utf8");
    expect(after.startsWith(before)).toBe(true);
    expect(after.length - before.length).toBeLessThan(400);
    for (let n = 2; n < 40; n++) await up(notes(n));
    expect(statSync(file).size).toBeLessThan(2.1 * before.length);
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test("loses only the write that a kill cut short", async () => {
    const { up, file, statuses } = open();
    await up({ a: { text: "x".repeat(2000) } });
    appendFileSync(file, '[["notes.note:a"');
    expect(await statuses()).toEqual(["a ready"]);
    await up({ a: { text: "x".repeat(2000) }, b: {} });
    expect(await statuses()).toEqual(["a ready", "b ready"]);
  });

  const snapshot = (...entries: unknown[]) => `${JSON.stringify({ version: 1, entries })}\n`;
  test.each([
    ["", "STATE_CORRUPT", "Restore it from a backup"],
    ['{"version":1,"entr', "STATE_CORRUPT", "first line"],
    [`${snapshot()}<<<<<<< HEAD\n[]\n`, "STATE_CORRUPT", "cut it off before line 2"],
    [snapshot(["notes.note:a", {}]), "STATE_CORRUPT", "no version"],
    [snapshot(["version", 1], ["notes.note:a", { current: 1 }]), "STATE_CORRUPT", 'entry "notes.note:a"'],
    [snapshot(["version", 1], ["outputs", { $: "what" }]), "STATE_CORRUPT", "malformed value"],
    [snapshot(["version", 1], ["outputs", { $: "bigint", value: "x" }]), "STATE_CORRUPT", "malformed value"],
    ['{"version":2}\n', "STATE_TOO_NEW", "Upgrade Longshore"],
    [snapshot(["version", 3]), "STATE_TOO_NEW", "Upgrade Longshore"],
    [`${snapshot()}[["version",3],["something","new"]]\n`, "STATE_TOO_NEW", "Upgrade Longshore"],
  ])("%j is refused untouched", async (content, code, advice) => {
    const { stack, up, file, calls } = open();
    writeFileSync(file, content);
    for (const run of [() => up({ a: {} }), stack.destroy, stack.outputs]) {
      await expect(run()).rejects.toMatchObject({ code, message: expect.stringContaining(advice) });
    }
    expect([calls, readFileSync(file, "utf8"), readdirSync(join(file, ".."))]).toEqual([
      [],
      content,
      ["test.jsonl"],
    ]);
  });

  test("of version 1 is still read", async () => {
    const { stack, file, calls } = open();
    cpSync(join(import.meta.dirname, "../../fixtures/state-v1.jsonl"), file);
    expect(revealAll(await stack.outputs())).toEqual({
      password: "hunter2",
      when: new Date(0),
      big: 2n ** 64n,
      bytes: Buffer.from("hi"),
      odd: [Infinity, undefined, { $: 1 }],
    });
    expect(await stack.resources()).toMatchObject([
      { id: "kept", status: "ready", retainOnDelete: true },
      { id: "drifted", status: "drifted" },
      { id: "gone", status: "gone" },
      { id: "swapped", status: "ready", replaced: 1 },
      { id: "unfinished", status: "creating" },
    ]);
    await stack.destroy();
    expect(calls).toEqual(["discard unfinished!", "delete swapped", "delete swapped", "delete drifted"]);
  });

  test("of version 2 is still read", async () => {
    const { stack, file, calls } = open();
    cpSync(join(import.meta.dirname, "../../fixtures/state-v2.jsonl"), file);
    expect(await stack.outputs()).toEqual({ url: "pg://app:hunter2@db" });
    expect((await stack.destroy()).changes).toMatchObject([
      { id: "unfinished", action: "delete" },
      { id: "found", action: "forget", reason: "unproven" },
      { id: "made", action: "delete" },
    ]);
    expect(calls).toEqual(["discard unfinished!", "delete made"]);
  });

  test("has nothing beside it after a destroy, whatever a kill left of its lock", async () => {
    const { stack, file } = open();
    const folder = join(file, "..");
    const id = crypto.randomUUID();
    const others = [`other.lock.${id}`, "test.lock.backup"];
    for (const path of ["test.lock", `test.lock.${id}/${id}`, `test.lock.${crypto.randomUUID()}`, ...others])
      mkdirSync(join(folder, path), { recursive: true });
    await stack.destroy();
    expect(readdirSync(folder).sort()).toEqual(others);
  });

  test("is locked by exactly one of many contenders, and the rest are told so", async () => {
    const store = fileState(scratch());
    const attempts = await Promise.allSettled(
      Array.from({ length: 30 }, (_, n) => store.lock("test", { holder: `run ${n}` })),
    );
    const outcomes = attempts.map((attempt) =>
      attempt.status === "rejected" ? attempt.reason.code : "held",
    );
    expect(outcomes.filter((outcome) => outcome !== "STATE_LOCKED")).toEqual(["held"]);
    for (const attempt of attempts) if (attempt.status === "fulfilled") await attempt.value.release();
  });

  test("cannot be under a path that is a file", async () => {
    await expect(setUp({}, { state: fileState(import.meta.filename) }).up({})).rejects.toMatchObject({
      code: "STATE_IO",
    });
    expect(() => fileState("x", { leaseDuration: 0 })).toThrow("leaseDuration: expected 1s or more");
  });
});

describe("a real process", () => {
  const script = join(import.meta.dirname, "../../test/deploy-files.js");
  const run = (program: string, ...args: (string | number)[]) =>
    new Promise<{ end: unknown; stdout: string; stderr: string }>((resolve) =>
      execFile(program, args.map(String), (error, stdout, stderr) =>
        resolve({ end: error?.signal ?? error?.code ?? 0, stdout, stderr }),
      ),
    );
  const deploy = (...args: (string | number)[]) => run(process.execPath, script, ...args);

  test.concurrent.for([2, 3, 4])(
    "killed at step %i leaves no lock to wait for and nothing unknown",
    async (step, { expect }) => {
      const [state, world] = [scratch(), scratch()];
      expect((await deploy(state, world, 3, 0, step)).end).toBe("SIGKILL");
      expect(readdirSync(world)).not.toEqual([]);
      expect((await deploy(state, world, 0, 0, step - 1)).end).toBe("SIGKILL");
      expect(await deploy(state, world, 0)).toMatchObject({ end: 0, stderr: "" });
      expect([readdirSync(world), readdirSync(state)]).toEqual([[], []]);
    },
  );

  test("that may not grow a file stops before a side effect that it cannot record", async () => {
    const [state, world] = [scratch(), scratch()];
    const limited = await run(
      "sh",
      "-c",
      'ulimit -f 64; exec "$@"',
      "sh",
      process.execPath,
      script,
      state,
      world,
      50,
      3000,
    );
    expect(limited.stderr).toMatch(/^STATE_IO .*EFBIG.*Free some space/);
    expect(readdirSync(world)).not.toEqual([]);
    expect((await deploy(state, world, 0)).end).toBe(0);
    expect([readdirSync(world), readdirSync(state)]).toEqual([[], []]);
  });

  // A mount namespace of its own gives it a small disk, which goes with it.
  const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", scratch()]).status === 0;
  test.runIf(canMount)("on a full disk fails clearly, and goes on once there is space", async () => {
    const [state, world] = [scratch(), scratch()];
    const steps = `mount -t tmpfs -o size=4m none "$3" && head -c 4032K /dev/zero >"$3/ballast" &&
      ! "$@" 50 3000 && ls "$4" | wc -l && rm "$3/ballast" &&
      "$@" 50 3000 && ls "$4" | wc -l && "$@" 0 && ls -A "$3"`;
    const { end, stdout, stderr } = await run(
      "unshare",
      "-rm",
      "sh",
      "-c",
      steps,
      "sh",
      process.execPath,
      script,
      state,
      world,
    );
    expect(stderr).toMatch(/^STATE_IO .*ENOSPC.*Free some space/);
    expect(stdout).toMatch(/^[1-9]\d?\n50\n$/);
    expect([end, readdirSync(world)]).toEqual([0, []]);
  });
});
