import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("every *.test-d.ts file compiles", async () => {
  const args = ["node_modules/typescript/bin/tsc", "--project", import.meta.dirname];
  const { stdout } = await promisify(execFile)(process.execPath, args).catch((error) => error);
  expect(stdout).toBe("");
});
