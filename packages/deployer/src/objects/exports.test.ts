import { secret } from "@longshore/core";
import { expect, test } from "vitest";
import type { ExportSpec } from "../spec/exports.js";
import { exportFromValues } from "./exports.js";
import { secretPathsOf } from "./secrets.js";

const secretPaths = new Set(secretPathsOf({ Values: { db: { index: secret("0") } } }));
const document = { Values: { db: { index: "0", host: "10.0.0.1" }, shard: "0" } };
const read = (spec: ExportSpec) => exportFromValues("it", spec, document, secretPaths);

test.for([
  [".Values.db.index", true],
  [".Values.db", true],
  [".Values.db.host", undefined],
  [".Values.shard", undefined],
] as const)("%s is secret by where it comes from, whatever it contains: %s", async ([path, isSecret]) => {
  expect((await read({ path })).secret).toBe(isSecret);
});

test("a secret is refused where the type promises a plain value", async () => {
  await expect(read({ path: ".Values.db.index", type: "string" })).rejects.toThrow("Set secret: true");
});
