import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ResourceContext } from "longshore";
import { checkResource } from "longshore/testing";
import { expect, onTestFinished, test } from "vitest";
import { flagResource } from "./flag.js";

test("a flag keeps the contract of a resource", async () => {
  const folder = mkdtempSync(join(tmpdir(), "flags-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));

  await checkResource(flagResource(folder), {
    input: { name: "dark-mode" },
    changes: [{ name: "dark-mode", percent: 5 }, { name: "night-mode" }],
    invalid: [{ name: "../passwd" }, { name: "dark-mode", percent: 101 }],
    observe: () => readdirSync(folder),
    tamper: ({ path }) => writeFileSync(path, "50"),
  });
});

test("a flag that is already there is not taken over", async () => {
  const folder = mkdtempSync(join(tmpdir(), "flags-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "theirs"), "5");

  const context = { interrupted: false } as ResourceContext;
  await expect(flagResource(folder).create({ name: "theirs", percent: 100 }, context)).rejects.toMatchObject({
    code: "STACK_ALREADY_EXISTS",
  });
});
