import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, test } from "vitest";
import { failure, scratch, sshd } from "../../test/hosts.js";
import { plant, survey } from "../../test/trees.js";
import { ssh } from "../index.js";

const { connection } = await sshd();
const newStack = () => createStack({ name: "test", plugins: [ssh()], state: memoryState() });
type Program = Parameters<ReturnType<typeof newStack>["up"]>[0];

describe.concurrent("a preview", () => {
  test("shows a line diff against a file that exists, says that it is not the stack's, and writes nothing", async () => {
    const root = plant({ conf: "a=1\nport=80\n" });
    const before = survey(root);
    const { changes } = await newStack().preview(({ ssh }) =>
      ssh.file("it", { connection, dest: join(root, "conf"), content: "a=1\nport=81\n", mode: "664" }),
    );
    const diff = expect.stringContaining("-port=80\n+port=81");
    expect(changes).toMatchObject([
      {
        action: "update",
        steps: [{ action: "update", fields: [{ path: "mode" }, { path: "content", diff }] }],
        warnings: [expect.stringContaining("was there before")],
      },
    ]);
    expect(survey(root)).toEqual(before);
  });

  test("shows no content that is secret, or that others on the host may not read", async () => {
    const root = plant({ open: "old-word\nx\n", closed: ["old-word\nx\n", 0o600] });
    const result = await newStack().preview(async ({ ssh }) => {
      await ssh.file("a", {
        connection,
        dest: join(root, "open"),
        content: secret("new-word\nx\n"),
        mode: "644",
      });
      await ssh.file("b", {
        connection,
        dest: join(root, "closed"),
        source: join(plant({ a: "next-word\n" }), "a"),
      });
    });
    expect(result.changes.map(({ steps }) => steps?.length)).toEqual([1, 1]);
    expect(inspect(result, { depth: 20 })).not.toMatch(/\w-word/);
  });

  test("lists what a new mirror creates and deletes, and fails for what would fail the run", async () => {
    const dest = plant({ "extra/file": "", same: "x" });
    const mirror =
      (source: string, remove: boolean): Program =>
      ({ ssh }) =>
        ssh.directory("it", { connection, dest, source, delete: remove });
    const { changes } = await newStack().preview(mirror(plant({ same: "x", added: "" }), true));
    expect(changes[0]?.steps?.map(({ action, subject }) => `${action} ${subject.replace(dest, "")}`)).toEqual(
      ["create /added", "delete /extra", "delete /extra/file"],
    );
    expect((await failure(newStack().preview(mirror(plant({ extra: "a file" }), false)))).message).toContain(
      "it is a directory",
    );
  });

  test("goes on past outputs and users that only the run will make", async () => {
    const { changes, partial } = await newStack().preview(async ({ ssh }) => {
      const { stdout } = await ssh.exec("look", { connection, commands: [["echo", secret("hunter2")]] });
      await ssh.file("there", { connection: { host: stdout, hostKey: stdout }, dest: "/conf", content: "x" });
      await ssh.file("derived", { connection, dest: join(scratch(), "conf"), content: `ip=${stdout}` });
      await ssh.directory("built", { connection, dest: scratch(), source: stdout });
      await ssh.file("owned", { connection, dest: join(scratch(), "conf"), content: "x", owner: "not-yet" });
    });
    expect(changes[0]?.steps).toMatchObject([{ action: "run", subject: "echo [secret]" }]);
    expect([partial, ...changes.slice(1).map(({ unchecked }) => unchecked?.length)]).toEqual([
      true,
      1,
      1,
      1,
      1,
    ]);
  });

  test("lists the delete commands that a replacement or a removal runs, and none for a rename", async () => {
    const stack = newStack();
    const program =
      (id: string, command: string): Program =>
      ({ ssh }) =>
        ssh.exec(id, { connection, commands: [command], delete: [["echo", "undo", secret("hunter2")]] });
    const stepsOf = async (next: Program) =>
      (await stack.preview(next)).changes.flatMap(({ steps = [] }) => steps.map(({ subject }) => subject));
    const undo = "delete command: echo undo [secret]";
    await stack.up(program("it", "echo 1"));
    expect(await stepsOf(program("it", "echo 2"))).toEqual([undo, "echo 2"]);
    expect(await stepsOf(() => undefined)).toEqual([undo]);
    expect(await stepsOf(program("renamed", "echo 1"))).toEqual(["echo 1"]);

    const { plan } = await stack.plan(program("it", "echo 2"));
    expect(JSON.stringify(plan)).toContain(undo);
    expect((await stack.up(program("it", "echo 2"), { plan })).changes).toMatchObject([
      { action: "replace" },
    ]);
  });

  test("warns that the delete commands of an unfinished run are skipped", async () => {
    const stack = newStack();
    await failure(
      stack.up(({ ssh }) => ssh.exec("it", { connection, commands: ["false"], delete: ["true"] })),
    );
    const [change] = (await stack.preview(() => undefined)).changes;
    expect([change?.steps, change?.warnings]).toEqual([
      undefined,
      [expect.stringContaining("never finished")],
    ]);
  });

  test("shows the reload that a drift repair will trigger", async () => {
    const [stack, root] = [newStack(), scratch()];
    const program: Program = async ({ ssh }) => {
      const conf = await ssh.file("conf", { connection, dest: join(root, "conf"), content: "x" });
      await ssh.exec("reload", { connection, commands: ["true"], triggers: [conf.changeId] });
    };
    await stack.up(program);
    plant({ conf: "edited" }, root);
    const results = [
      await stack.preview(program, { refresh: true }),
      await stack.up(program, { refresh: true }),
    ];
    for (const { changes } of results) expect(changes.map(({ id }) => id)).toEqual(["conf", "reload"]);
  });
});
