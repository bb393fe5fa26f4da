import { createRedactor, secret } from "@longshore/core";
import { expect, test } from "vitest";
import { configMap } from "../../test/objects.js";
import { type DiffOptions, diffFields } from "./diff.js";

const redactor = createRedactor(secret("hunter22"));
const diff = (before: object, after: object, options: Partial<DiffOptions> = {}) =>
  diffFields(
    { ...configMap("a", {}), ...before },
    { ...configMap("a", {}), ...after },
    { redactor, ...options },
  );
const MASKED = { before: "[secret]", after: "[secret]" };

test("lists changed, added and removed fields, and an empty object that comes", () => {
  expect(diff({ spec: { a: 1, b: [1, 2] } }, { spec: { a: 2, b: [1], c: { d: 1 }, emptyDir: {} } })).toEqual([
    { path: "spec.a", before: 1, after: 2 },
    { path: "spec.b[1]", before: 2 },
    { path: "spec.c.d", after: 1 },
    { path: "spec.emptyDir", after: {} },
  ]);
});

test("ignores status and server-set metadata", () => {
  expect(diff({ status: { a: 1 } }, { status: { a: 2 }, metadata: { name: "a", generation: 2 } })).toEqual(
    [],
  );
});

test("a partial object removes nothing", () => {
  expect(diff({ data: { a: "1", b: "1" } }, { data: { a: "2" } }, { partial: true })).toHaveLength(1);
});

test("masks both sides of a Secret's data, of a value with a secret in it, and of a field derived from one", () => {
  expect(diff({ kind: "Secret", data: { a: "MQ==" } }, { kind: "Secret", data: { a: "Mg==" } })).toEqual([
    { path: "data.a", ...MASKED },
  ]);
  expect(diff({ data: { a: "old" } }, { data: { a: "x:hunter22@db" } })).toEqual([
    { path: "data.a", ...MASKED },
  ]);
  expect(
    diff({ data: { a: "1", ab: "1" } }, { data: { a: "2", ab: "2" } }, { secretPaths: new Set(["data.a"]) }),
  ).toEqual([
    { path: "data.a", ...MASKED },
    { path: "data.ab", before: "1", after: "2" },
  ]);
});
