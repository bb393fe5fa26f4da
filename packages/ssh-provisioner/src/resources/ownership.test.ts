import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { LongshoreError } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, test } from "vitest";
import { failure, scratch, sshd } from "../../test/hosts.js";
import { startRelay } from "../../test/relay.js";
import { names, plant, read, survey } from "../../test/trees.js";
import { ssh } from "../index.js";

const shell = await sshd();
const sftpOnly = await sshd({ config: ["ForceCommand internal-sftp"] });

/** A stack whose next write can be made to fail after its work is done, as a kill before the result is stored does. */
function newStack() {
  const warnings: string[] = [];
  const plugin = ssh();
  let crashes = false;
  for (const resource of Object.values(plugin.resources ?? {}) as unknown as Record<string, unknown>[]) {
    for (const method of ["create", "update"]) {
      const real = resource[method] as (...args: unknown[]) => Promise<unknown>;
      resource[method] = async (...args: unknown[]) => {
        const output = await real(...args);
        if (crashes) throw new LongshoreError("KILLED", "killed", { retryable: true });
        return output;
      };
    }
  }
  const stack = createStack({
    name: "test",
    plugins: [plugin],
    state: memoryState(),
    onEvent: ({ level, message }) => level === "warning" && warnings.push(message),
  });
  async function crash(program: Parameters<typeof stack.up>[0]) {
    crashes = true;
    await expect(stack.up(program)).rejects.toThrow("killed");
    crashes = false;
  }
  return { stack, warnings, crash };
}

type Program = Parameters<ReturnType<typeof newStack>["stack"]["up"]>[0];
const actions = ({ changes }: { changes: readonly { action: string }[] }) =>
  changes.map(({ action }) => action);

describe.concurrent.for([
  ["a shell", shell],
  ["only SFTP", sftpOnly],
] as const)("on a host with %s,", ([, server]) => {
  const { connection } = server;
  const file =
    (dest: string, content = "x", id = "file"): Program =>
    ({ ssh }) =>
      ssh.file(id, { connection, dest, content });
  const directory =
    (dest: string, source: string, id = "directory", more = {}): Program =>
    ({ ssh }) =>
      ssh.directory(id, { connection, dest, source, ...more });
  const inOrder =
    (...programs: Program[]): Program =>
    async (scope) => {
      for (const program of programs) await program(scope);
    };

  test("what was there before stays, equal or overwritten, with a warning that says how to remove it", async () => {
    const { stack, warnings } = newStack();
    const root = plant({
      equal: "x",
      other: "old",
      "site/equal": "x",
      "site/other": "old",
      "site/empty/": "",
    });
    const before = names(root);
    const source = plant({ equal: "x", other: "new", "empty/ours": "", "new/ours": "" });
    await stack.up(
      inOrder(
        file(join(root, "equal"), "x", "a"),
        file(join(root, "other")),
        directory(join(root, "site"), source),
      ),
    );
    await stack.destroy();
    expect(names(root)).toEqual(before);
    expect(warnings.join("\n")).toContain(`rm '${root}/site/equal' '${root}/site/other'`);
    expect(warnings.join("\n")).toMatch(/Leaving ssh:.*\/other#file in place, since it existed before/);
  });

  test("a dropped file that was there before is forgotten, unless it has been adopted since", async () => {
    const { stack } = newStack();
    const root = plant({ file: "x" });
    const dest = join(root, "file");
    await stack.up(file(dest));
    const forget = [{ action: "forget", reason: "unproven" }];
    expect((await stack.preview(inOrder())).changes).toMatchObject(forget);
    expect((await stack.up(inOrder())).changes).toMatchObject(forget);
    expect(names(root)).toEqual(["file"]);

    await stack.up(file(dest));
    const adopt: Program = ({ ssh }) => ssh.file("file", { connection, dest, content: "x" }, { adopt: true });
    expect([actions(await stack.up(adopt)), actions(await stack.up(adopt))]).toEqual([["update"], []]);
    expect(actions(await stack.up(inOrder()))).toEqual(["delete"]);
    expect(names(root)).toEqual([]);
  });

  test("the preview of a deletion lists the files that go, and those that stay", async () => {
    const { stack } = newStack();
    const dest = plant({ theirs: "x" });
    await stack.up(directory(dest, plant({ theirs: "x", ours: "x", edited: "x", moved: "x" })));
    fs.writeFileSync(join(dest, "edited"), "by hand");
    const next = file(join(dest, "moved"));
    const { plan } = await stack.plan(next);
    expect(plan.changes.at(-1)).toMatchObject({
      action: "delete",
      steps: [{ action: "delete", subject: join(dest, "ours") }],
      warnings: [/did not create.*theirs$/, /has changed.*edited$/, /declares.*moved$/].map((text) =>
        expect.stringMatching(text),
      ),
    });
    await stack.up(next, { plan });
    expect(names(dest)).toEqual(["edited", "moved", "theirs"]);
  });

  test("a targeted run does not delete a path that a new resource declares, by whatever name or kind", async () => {
    const { stack } = newStack();
    const root = plant({ "real/": "" });
    fs.symlinkSync("real", join(root, "link"));
    const dest = join(root, "real/file");
    await stack.up(file(dest, "x", "old"));
    const targets = ["ssh.file:old"];
    for (const declare of [
      file(dest),
      file(join(root, "link/file")),
      directory(join(root, "real"), plant({ file: "x" })),
    ]) {
      const next = inOrder(declare);
      await expect(stack.preview(next, { targets })).rejects.toThrow("Target both");
      await expect(stack.up(next, { targets })).rejects.toThrow("Target both");
    }
    expect(read(dest)).toBe("x");
    expect(actions(await stack.up(inOrder(file(join(root, "file"))), { targets }))).toEqual(["delete"]);
    expect(fs.existsSync(dest)).toBe(false);
  });

  test("a file that was there before also stays when it leaves the source", async () => {
    const { stack } = newStack();
    const dest = plant({ theirs: "x" });
    await stack.up(directory(dest, plant({ theirs: "x", ours: "x" })));
    await stack.up(directory(dest, plant({})));
    expect(names(dest)).toEqual(["theirs"]);
  });

  test("an adopted file is deleted", async () => {
    const { stack } = newStack();
    const root = plant({ file: "old" });
    await stack.up(({ ssh }) =>
      ssh.file("it", { connection, dest: join(root, "file"), content: "x" }, { adopt: true }),
    );
    await stack.destroy();
    expect(names(root)).toEqual([]);
  });

  test("parent directories that the stack made go with the last copy in them", async () => {
    const { stack } = newStack();
    const root = scratch();
    const second = directory(join(root, "a/b/site"), plant({ x: "" }));
    await stack.up(inOrder(file(join(root, "a/b/file")), second));
    await stack.up(second);
    expect(names(root)).toEqual(["a/", "a/b/", "a/b/site/", "a/b/site/x"]);
    await stack.destroy();
    expect(names(root)).toEqual([]);
  });

  test("a path passes between ids and kinds, is never missing, and is deleted in the end", async () => {
    const { stack, warnings } = newStack();
    const root = scratch();
    const [dest, source] = [join(root, "site"), plant({ index: "x" })];
    const index = join(dest, "index");
    await stack.up(directory(dest, plant({ index: "x", only: "" })));
    const { ino } = fs.statSync(index);
    for (const program of [
      directory(dest, source, "renamed"),
      file(index),
      file(index, "x", "again"),
      directory(dest, source),
    ]) {
      await stack.up(program);
      expect([names(dest), fs.statSync(index).ino]).toEqual([["index"], ino]);
    }
    await stack.destroy();
    expect([names(root), warnings]).toEqual([[], []]);
  });

  test("a file that moves out of a directory while that is updated survives", async () => {
    const { stack } = newStack();
    const dest = join(scratch(), "site");
    await stack.up(directory(dest, plant({ a: "x", b: "x" })));
    const programs = [file(join(dest, "b")), directory(dest, plant({ a: "x" }))];
    await stack.up((scope) => Promise.all(programs.map((program) => program(scope))));
    expect(names(dest)).toEqual(["a", "b"]);
    await stack.destroy();
    expect(fs.existsSync(dest)).toBe(false);
  });

  test("a file that overrides one of a directory's is not undone by the next run", async () => {
    const { stack } = newStack();
    const dest = join(scratch(), "site");
    const program = inOrder(directory(dest, plant({ conf: "default" })), file(join(dest, "conf"), "custom"));
    await stack.up(program);
    expect([actions(await stack.up(program)), read(dest, "conf")]).toEqual([[], "custom"]);
    await stack.destroy();
    expect(fs.existsSync(dest)).toBe(false);
  });

  test("undoing a rename with an edit, after a failed run, restores the content", async () => {
    const { stack } = newStack();
    const root = scratch();
    const both = (content: string, suffix: string) =>
      inOrder(
        file(join(root, "file"), content, `f${suffix}`),
        directory(join(root, "site"), plant({ a: content }), `d${suffix}`),
      );
    await stack.up(both("old", ""));
    await expect(
      stack.up(inOrder(both("new", "2"), () => Promise.reject(new Error("later step")))),
    ).rejects.toThrow();
    await stack.up(both("old", ""));
    expect([read(root, "file"), read(root, "site/a")]).toEqual(["old", "old"]);
    await stack.destroy();
    expect(names(root)).toEqual([]);
  });

  test.for([false, true])(
    "a copy is deleted where it was written after a symlink has moved (repaired: %s)",
    async (repair) => {
      const { stack } = newStack();
      const root = plant({ "r1/": "", "r2/theirs": "x", current: "-> r1" });
      const current = join(root, "current");
      const program = inOrder(
        file(join(current, "file")),
        directory(current, plant({ theirs: "x", "sub/b": "" })),
      );
      await stack.up(program);
      fs.unlinkSync(current);
      fs.symlinkSync("r2", current);
      if (repair) await stack.up(program, { refresh: true });
      expect(fs.existsSync(join(root, "r2/file"))).toBe(repair);
      await stack.destroy();
      expect(names(root)).toEqual(["current", "r1/", "r2/", "r2/theirs"]);
    },
  );

  test("destroy removes a creation that was killed when it had just finished, and nothing else", async () => {
    const { stack, crash } = newStack();
    const root = plant({ "site/equal": "x" });
    const before = survey(root);
    const programs = [
      file(join(root, "new/file")),
      directory(join(root, "site"), plant({ equal: "x", "a/b": "" })),
    ];
    for (const program of programs) {
      await crash(program);
      expect(actions(await stack.destroy())).toEqual(["delete"]);
      expect(survey(root)).toEqual(before);
    }
  });

  test("a corrected input continues a killed creation, and keeps its proof", async () => {
    const { stack, crash } = newStack();
    const dest = join(scratch(), "site");
    await crash(directory(dest, plant({ same: "x", fixed: "typo" })));
    const { ino } = fs.statSync(join(dest, "same"));
    expect(actions(await stack.up(directory(dest, plant({ same: "x", fixed: "right" }))))).toEqual([
      "create",
    ]);
    expect([fs.statSync(join(dest, "same")).ino, read(dest, "fixed")]).toEqual([ino, "right"]);
    await stack.destroy();
    expect(fs.existsSync(dest)).toBe(false);
  });

  test.for(["reverted", "destroyed"])("what a killed update added goes when it is %s", async (then) => {
    const { stack, crash } = newStack();
    const dest = plant({ theirs: "x" });
    const first = directory(dest, plant({ a: "1" }));
    await stack.up(first);
    await crash(directory(dest, plant({ a: "2", theirs: "x", "added/b": "" })));
    if (then === "reverted") {
      expect((await stack.preview(first)).changes[0]?.paths).toEqual(["files.added", 'files["added/b"]']);
      await stack.up(first);
      expect(survey(dest)).toEqual({ a: "644 1", theirs: "644 x" });
    }
    await stack.destroy();
    expect(names(dest)).toEqual(["theirs"]);
  });

  test("destroy removes the temporary files of a transfer that was cut off", async () => {
    const { stack } = newStack();
    const [relay, root] = [await startRelay(server.port), scratch()];
    relay.budget = 2 ** 20;
    const input = { connection: { ...connection, port: relay.port }, dest: join(root, "a/site") };
    await failure(
      stack.up(({ ssh }) =>
        ssh.directory("it", { ...input, source: plant({ big: randomBytes(4 * 2 ** 20) }) }),
      ),
    );
    expect(names(root)).toContain("a/site/");
    await stack.destroy();
    expect(names(root)).toEqual([]);
  });

  test("a preview lists what a mirroring update deletes, which is nothing that another resource declares", async () => {
    const { stack } = newStack();
    const dest = scratch();
    const program = (content: string) =>
      inOrder(directory(dest, plant({ a: content }), "site", { delete: true }), file(join(dest, "declared")));
    await stack.up(program("1"));
    plant({ "extra/upload": "" }, dest);
    const extra = ["files.extra", 'files["extra/upload"]'];
    expect((await stack.preview(program("1"), { refresh: true })).changes).toMatchObject([{ paths: extra }]);
    expect((await stack.preview(program("2"))).changes).toMatchObject([{ paths: ["files.a", ...extra] }]);
    await stack.up(program("2"));
    expect(names(dest)).toEqual(["a", "declared"]);
  });

  test("changeId changes with each write, drift repair included, and with nothing else", async () => {
    const { stack } = newStack();
    const [root, source] = [scratch(), plant({ a: "x" })];
    const ids = async (prefix = "") => {
      const { outputs } = await stack.up(
        async ({ ssh }) => [
          (await ssh.file(`${prefix}file`, { connection, dest: join(root, "file"), content: "x" })).changeId,
          (await ssh.directory(`${prefix}site`, { connection, dest: join(root, "site"), source })).changeId,
        ],
        { refresh: true },
      );
      return outputs;
    };
    const [first, unchanged] = [await ids(), await ids()];
    expect([unchanged, await ids("renamed-"), await ids()]).toEqual([first, first, first]);
    plant({ file: "edited", "site/a": "edited" }, root);
    const repaired = await ids();
    for (const name of ["file", "site"]) fs.rmSync(join(root, name), { recursive: true });
    expect(new Set([...first, ...repaired, ...(await ids())]).size).toBe(6);
  });
});

test("a first creation that cannot connect, or is refused, leaves nothing in state", async () => {
  const { stack } = newStack();
  const relay = await startRelay(shell.port);
  relay.target = undefined;
  const connection = { ...shell.connection, port: relay.port, timeout: 0 };
  const dest = plant({ "folder/": "" });
  const programs: Program[] = [
    ({ ssh }) => ssh.file("it", { connection, dest: join(dest, "file"), content: "" }),
    ({ ssh }) => ssh.directory("it", { connection, dest, source: scratch() }),
    ({ ssh }) => ssh.exec("it", { connection, commands: ["true"], delete: ["true"] }),
    ({ ssh }) =>
      ssh.directory("it", { connection: shell.connection, dest, source: plant({ folder: "a file" }) }),
  ];
  for (const program of programs) {
    await failure(stack.up(program));
    expect(actions(await stack.destroy())).toEqual([]);
  }
});

test("an equal file stays if the host's name now leads to a machine with another key", async () => {
  const { stack, warnings } = newStack();
  const other = await sshd({ authorizedKeys: [read(`${shell.privateKeyFile}.pub`)] });
  const relay = await startRelay(shell.port);
  const connection = { ...shell.connection, port: relay.port, hostKey: [shell.hostKey, other.hostKey] };
  const dest = join(scratch(), "file");
  await stack.up(({ ssh }) => ssh.file("it", { connection, dest, content: "x" }));
  relay.target = other.port;
  await stack.destroy();
  expect([read(dest), warnings]).toEqual(["x", [expect.stringContaining("a different host key")]]);
});

test("renaming an exec does not run the delete commands that would undo its successor", async () => {
  const { stack } = newStack();
  const input = {
    connection: shell.connection,
    cwd: scratch(),
    commands: ["touch made"],
    delete: ["rm made"],
  };
  for (const id of ["old", "new"]) await stack.up(({ ssh }) => ssh.exec(id, input));
  expect(names(input.cwd)).toEqual(["made"]);
  await stack.destroy();
  expect(names(input.cwd)).toEqual([]);
});
