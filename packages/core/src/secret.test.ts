import { inspect } from "node:util";
import { expect, test, vi } from "vitest";
import { isSecret, reveal, revealAll, secret } from "./secret.js";

test("no way of printing a secret shows it", () => {
  const holder = { password: secret("hunter2") };
  expect(`${holder.password}`).toBe("[secret]\u2060");
  expect(JSON.stringify(holder)).toBe('{"password":"[secret]"}');
  expect(inspect(holder)).toBe("{ password: [secret] }");
  expect(inspect(holder, { customInspect: false, showHidden: true, depth: 9 })).not.toContain("hunter2");
});

test("what is derived from a secret is a secret", () => {
  const url = secret("hunter2").map((password) => `postgres://app:${password}@db`);
  expect([inspect(url), url.reveal()]).toEqual(["[secret]", "postgres://app:hunter2@db"]);
});

test("wrapping twice and revealing a plain value change nothing", () => {
  expect(secret(secret(5)).reveal()).toBe(5);
  expect(reveal("plain")).toBe("plain");
});

test("secrets are revealed at any depth, and other instances are kept", () => {
  const bytes = new Uint8Array([1]);
  expect(revealAll({ a: [secret({ b: secret(1) })], bytes })).toEqual({ a: [{ b: 1 }], bytes });
});

test("secrets from another copy of the package are recognised, and look-alikes are not", async () => {
  vi.resetModules();
  const other = await import("./secret.js");
  expect(other.secret).not.toBe(secret);
  expect(reveal(other.secret("x"))).toBe("x");
  expect(isSecret({ reveal: () => "x" })).toBe(false);
});

test("the template tag builds a secret from secrets and plain values", () => {
  const line = secret`${"app"}:${secret("hunter2")}@db:${5432}\n`;
  expect([isSecret(line), line.reveal()]).toEqual([true, "app:hunter2@db:5432\n"]);
  expect(secret(["a"]).reveal()).toEqual(["a"]);
});
