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

test("masks a Secret's data, the value that a secret replaces, and a field derived from one", () => {
  expect(diff({ kind: "Secret", data: { a: "MQ==" } }, { kind: "Secret", data: { a: "Mg==" } })).toEqual([
    { path: "data.a", ...MASKED },
  ]);
  expect(diff({ data: { a: "old" } }, { data: { a: "x:hunter22@db" } })).toEqual([
    { path: "data.a", before: "[secret]", after: "x:[secret]@db" },
  ]);
  expect(
    diff({ data: { a: "1", ab: "1" } }, { data: { a: "2", ab: "2" } }, { secretPaths: new Set(["data.a"]) }),
  ).toEqual([
    { path: "data.a", ...MASKED },
    { path: "data.ab", before: "1", after: "2" },
  ]);
});

test("masks only the part of a value that matches a secret", () => {
  const data = (v: number) => ({ data: { image: `hunter22:${v}`, conf: `user=hunter22\nmax=${v}\n` } });
  expect(diff(data(15), { ...data(16), list: [{ type: "hunter22", hunter22: 1 }] })).toEqual([
    { path: "data.conf", before: "user=[secret]\nmax=15\n", after: "user=[secret]\nmax=16\n" },
    { path: "data.image", before: "[secret]:15", after: "[secret]:16" },
    { path: "list", after: [{ type: "[secret]", "[secret]": 1 }] },
  ]);
});

test("masks the line of a file that a secret replaces", () => {
  expect(diff({ data: { a: "x=1\npw=older\n" } }, { data: { a: "x=1\npw=hunter22\n" } })).toEqual([
    { path: "data.a", before: "x=1\n[secret]\n", after: "x=1\npw=[secret]\n" },
  ]);
});

test("masks a secret key, however short, and in a Secret too", () => {
  const after = { kind: "Secret", data: { pin: "MQ==" }, list: [{ pin: 1 }] };
  expect(diff({ kind: "Secret" }, after, { secretKeys: new Set(["pin"]) })).toEqual([
    { path: 'data["[secret]"]', after: "[secret]" },
    { path: "list", after: [{ "[secret]": 1 }] },
  ]);
});
