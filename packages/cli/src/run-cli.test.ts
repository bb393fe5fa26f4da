import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test, vi } from "vitest";
import { FILE, workspace } from "../test/command.js";

const timeless = (text: string) => text.replace(/ \([\d.]+m?s\)/g, "");

describe.concurrent("in a pipe", () => {
  test("preview, up, state and destroy print plain lines", async (context) => {
    const { expect } = context;
    const { run, cwd } = workspace(context);
    expect(await run("preview FILE --exit-code", { notes: { a: "one" } })).toEqual({
      code: 3,
      stdout: 'Previewing stack "notes"\nthe program speaks\n+ create fs.note:a\n1 to create.\n',
      stderr: "",
    });
    expect(readdirSync(cwd)).toEqual([]);

    await run("up FILE --yes", { notes: { a: "one", b: "one" } });
    expect(timeless((await run("up -y -f FILE", { notes: { a: "two" } })).stdout).split("\n")).toEqual([
      'Updating stack "notes"',
      "the program speaks",
      "  Updating fs.note:a",
      "~ updated fs.note:a",
      '    text: "one" → "two"',
      "  Deleting fs.note:b",
      "- deleted fs.note:b",
      "1 updated, 1 deleted.",
      "Outputs: {",
      '  "count": 1',
      "}",
      "",
    ]);
    expect((await run("state FILE")).stdout).toBe("fs.note:a  ready\n");
    expect((await run("destroy FILE --preview --yes")).stdout).toContain("1 to delete.");
    expect((await run("destroy FILE --yes")).stdout).toContain("1 deleted.");
    expect(readdirSync(cwd, { recursive: true })).toEqual([".longshore"]);
  });

  test("drift is found, recorded and repaired, and a resource can be forgotten", async (context) => {
    const { expect } = context;
    const { run, cwd } = workspace(context);
    const notes = { a: "one" };
    await run("up FILE --yes", { notes });
    writeFileSync(join(cwd, "a"), "edited");
    expect(await run("refresh FILE --yes --exit-code")).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('! drifted fs.note:a\n    text: "one" → "edited"'),
    });
    expect((await run("up FILE --yes", { notes })).stdout).toContain("it has drifted");
    await run("state forget fs.note:a --yes --file FILE");
    expect([(await run("state FILE --json")).stdout, readFileSync(join(cwd, "a"), "utf8")]).toEqual([
      "[]\n",
      "one",
    ]);
  });

  test("--json prints nothing but JSON, with secrets masked unless they are asked for", async (context) => {
    const { expect } = context;
    const { run } = workspace(context);
    const lines = ({ stdout }: { stdout: string }) =>
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    const done = await run("up FILE --yes --json", { notes: { a: "one" }, env: { SECRET: "hunter2" } });
    expect(lines(done)).toMatchObject([
      { type: "stack.started" },
      { type: "stack.finished" },
      { type: "result", command: "up", outputs: { password: "[secret]" }, changes: [{ id: "a" }] },
    ]);
    expect(done.stderr).toBe("the program speaks\n");
    expect(lines(await run("outputs FILE --json --show-secrets"))).toEqual([
      { count: 1, password: "hunter2" },
    ]);

    const failed = await run("up FILE --yes --json", { notes: { a: "fail" } });
    expect([failed.code, lines(failed).at(-1)]).toMatchObject([
      1,
      {
        type: "error",
        error: { code: "STACK_FAILED", details: { failures: [{ error: { message: "no luck" } }] } },
      },
    ]);
  });

  test("longshore.config.ts is the default, and what it throws is shown with its place", async (context) => {
    const { run, cwd } = workspace(context);
    const source = `export { stack } from ${JSON.stringify(FILE)};\nenum Why { Typo = "typo" }\nexport default (): never => { throw new Error(Why.Typo); };`;
    writeFileSync(join(cwd, "longshore.config.ts"), source);
    const { code, stderr } = await run("preview");
    context
      .expect([code, stderr])
      .toEqual([1, context.expect.stringMatching(/threw: typo\n +at .*longshore.config.ts:3:/)]);
  });

  test.for([
    ["up FILE", "Pass --yes"],
    ["up FILE --yess", "Did you mean --yes?"],
    ["preview FILE --concurrency 0", "positive integer"],
    ["preview", "There is no longshore.config.ts"],
    ["preview empty.mjs", "exports no stack"],
  ] as const)("%s exits with 2", async ([line, message], context) => {
    const { run, cwd } = workspace(context);
    writeFileSync(join(cwd, "empty.mjs"), "");
    context
      .expect(await run(line))
      .toEqual({ code: 2, stdout: "", stderr: context.expect.stringContaining(message) });
  });

  test("a second run exits with 4, and SIGTERM stops the first cleanly", async (context) => {
    const { expect } = context;
    const { run, start, cwd } = workspace(context);
    const first = start("up FILE --yes", { notes: { a: "wait" } });
    await first.sees("fs.note:a: 1 of 3 replicas");
    expect(await run("destroy FILE --yes")).toMatchObject({
      code: 4,
      stderr: expect.stringContaining(`process ${first.child.pid}`),
    });
    first.child.kill("SIGTERM");
    expect((await first.ended).code).toBe(143);
    expect(readdirSync(join(cwd, ".longshore"))).toEqual(["notes.jsonl"]);
  });

  test("a second interrupt quits at once", async (context) => {
    const { child, sees, ended } = workspace(context).start("up FILE --yes", { notes: { a: "deaf" } });
    await sees("replicas");
    await vi.waitUntil(() => !child.kill("SIGINT"), { timeout: 50_000, interval: 50 });
    context
      .expect(await ended)
      .toMatchObject({ code: 130, stderr: context.expect.not.stringContaining("Interrupted.") });
  });

  test("a rejection that nothing awaits cancels the run and does not kill it", async (context) => {
    const { run, cwd } = workspace(context);
    const { code, stderr } = await run("up FILE --yes", { notes: { a: "stray" } });
    context.expect([code, stderr]).toEqual([1, context.expect.stringContaining("nobody awaits this")]);
    context.expect(readdirSync(join(cwd, ".longshore"))).toEqual(["notes.jsonl"]);
  });

  test("one that comes as the run ends still fails the command", async (context) => {
    const { code, stderr } = await workspace(context).run("up FILE --yes", { env: { LATE: "1" }, notes: {} });
    context.expect([code, stderr]).toEqual([1, context.expect.stringContaining("nobody awaits this")]);
  });

  test("a reader that goes away does not stop the run", async (context) => {
    const { start, cwd } = workspace(context);
    const { child, ended } = start("up FILE --yes", { notes: { a: "one" } });
    child.stdout.destroy();
    context.expect([(await ended).code, existsSync(join(cwd, "a"))]).toEqual([0, true]);
  });
});

describe.runIf(process.platform === "linux").concurrent("on a terminal", () => {
  test("it shows the plan and asks, and anything but yes changes nothing", async (context) => {
    const { start, cwd } = workspace(context);
    const { child, sees, ended } = start("up FILE", {
      notes: { a: "one" },
      terminal: true,
      env: { NO_COLOR: "1" },
    });
    await sees('+ create fs.note:a\r\n1 to create.\r\nApply these changes to stack "notes"? [y/N]');
    child.stdin.write("\n");
    context.expect([(await ended).code, readdirSync(cwd)]).toEqual([5, []]);
  });

  test("after yes it shows bars and waits in colour, and Ctrl-C stops it cleanly", async (context) => {
    const { start, run } = workspace(context);
    const { child, sees, ended } = start("up FILE", { notes: { a: "wait" }, terminal: true });
    await sees("[y/N]");
    child.stdin.write("y\n");
    for (const text of ["\x1b[32m+ create", "██████████░░░░░░░░░░     1 KiB / 2 KiB", "1 of 3 replicas"])
      await sees(text);
    child.stdin.write("\x03");
    context
      .expect(await ended)
      .toMatchObject({ code: 130, stdout: context.expect.stringContaining("What was done is recorded") });
    context.expect((await run("state FILE")).stdout).toBe("fs.note:a  creating\n");
  });
});
