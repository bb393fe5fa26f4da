import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { workspace } from "../test/command.js";

const ENVIRONMENTS = join(import.meta.dirname, "../test/environments.js");

test.concurrent("up keeps to a saved plan, and needs no --yes for it", async (context) => {
  const { expect } = context;
  const { run, cwd } = workspace(context);
  await run("preview FILE --out plan.json --target *:a", { notes: { a: "one", b: "one" } });
  expect(await run("preview FILE --out missing/plan.json", { notes: {} })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Cannot write missing/plan.json"),
  });
  const refused = await run("up FILE --plan plan.json", { notes: { a: "two" } });
  expect([refused.code, refused.stderr]).toEqual([
    1,
    expect.stringContaining("differs from the plan's at text"),
  ]);
  expect((await run("up FILE --plan plan.json", { notes: { a: "one", b: "one" } })).code).toBe(0);
  expect(["a", "b"].map((id) => existsSync(join(cwd, id)))).toEqual([true, false]);
});

test.concurrent("--format markdown gives only a comment, whose code blocks nothing can close", async (context) => {
  const { run } = workspace(context);
  await run("up FILE --yes", { notes: { a: "```\nlog = info\n" } });
  const { stdout } = await run("preview FILE --format markdown", {
    notes: { a: "```\nlog = debug\n", "<b>": "x" },
  });
  context
    .expect(stdout.split("\n"))
    .toEqual(
      context.expect.arrayContaining([
        '### Preview of stack "notes"',
        "1 to create, 1 to update.",
        "- &#43; create fs.note:&#60;b&#62;",
        "````diff",
        "-        log = info",
        "+        log = debug",
      ]),
    );
  context.expect(stdout).not.toContain("the program speaks");
});

test.concurrent("--env goes to a file that exports a function, and is refused by any other", async (context) => {
  const { expect } = context;
  const { run } = workspace(context);
  expect((await run(`up ${ENVIRONMENTS} --env staging --yes`)).stdout).toContain('"env": "staging"');
  expect(await run(`up ${ENVIRONMENTS} --yes`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("with no --env: pass --env"),
  });
  expect(await run("up FILE --env staging --yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--env has no effect"),
  });
});

test.concurrent("state is exported, imported and encrypted with another key", async (context) => {
  const { expect } = context;
  const { run, cwd } = workspace(context);
  await run("up FILE --yes", { notes: { a: "one" }, env: { SECRET: "hunter2" } });
  const { stdout } = await run("state export -f FILE");
  expect(stdout).not.toContain("hunter2");
  writeFileSync(join(cwd, "export.json"), stdout);
  rmSync(join(cwd, ".longshore"), { recursive: true });
  expect(await run("state rotate-key -f FILE --yes", { env: { LONGSHORE_NEW_KEY: "next" } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has no state"),
  });
  expect((await run("state import export.json -f FILE --yes")).stdout).toBe("Imported 1 resource.\n");
  await run("state rotate-key -f FILE --yes", { env: { LONGSHORE_NEW_KEY: "next" } });
  expect((await run("outputs FILE --show-secrets", { env: { KEY: "next" } })).stdout).toContain("hunter2");
});

test.concurrent("a plugin's commands run by their names", async (context) => {
  const { expect } = context;
  const { run, cwd } = workspace(context);
  const notes = { a: "one" };
  expect((await run("show -f FILE", { notes })).stdout).toBe("\tone\n");
  await run("up FILE --yes", { notes });
  expect((await run("append a ! -f FILE")).code).toBe(2);
  await run("append a ! -f FILE --yes");
  expect(readFileSync(join(cwd, "a"), "utf8")).toBe("one!");
  await run("append 2 -f FILE --yes");
  expect(readFileSync(join(cwd, "a"), "utf8")).toBe("one2");
  expect(await run("shwo -f FILE")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown command 'shwo'"),
  });
});

test.concurrent("--keep-going fails at the end, and lists what was left", async (context) => {
  const { run, cwd } = workspace(context);
  const { code, stderr } = await run("up FILE --yes --keep-going --concurrency 1", {
    notes: { a: "fail", b: "one", c: "one" },
  });
  context
    .expect([code, stderr, existsSync(join(cwd, "c"))])
    .toEqual([1, context.expect.stringContaining("Left undone: fs.note:a."), true]);
});
