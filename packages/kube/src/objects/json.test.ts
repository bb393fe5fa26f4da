import { secret } from "@longshore/core";
import { expect, test } from "vitest";
import { toPlainJson } from "@longshore/core/internal";
import { secretData } from "./json.js";

test("plain JSON has its secrets revealed and its dates as strings", () => {
  const value = { a: secret({ b: secret("x") }), at: new Date(0), gone: undefined };
  expect(toPlainJson(value, "values")).toStrictEqual({ a: { b: "x" }, at: "1970-01-01T00:00:00.000Z" });
});

test.for([[NaN], [() => 1], [Promise.resolve()], [Buffer.from("a")], [new Map()], [secret(new Set())]])(
  "plain JSON refuses %o",
  ([item]) => {
    expect(() => toPlainJson({ item }, "values")).toThrow("expected JSON values");
  },
);

test("a Secret's stringData overrides its data, and other kinds have no secret data", () => {
  const object = { apiVersion: "v1", data: { a: btoa("1"), b: btoa("2"), c: null }, stringData: { b: "3" } };
  const values = [...secretData({ ...object, kind: "Secret" })];
  expect(values.map(([key, bytes]) => `${key}=${bytes.toString()}`)).toEqual(["a=1", "b=3"]);
  expect(secretData({ ...object, kind: "ConfigMap" }).size).toBe(0);
});

test("a bigint stays one only where a number would alter it", () => {
  expect(toPlainJson([1n, 2n ** 53n + 1n], "values")).toEqual([1, 2n ** 53n + 1n]);
});
