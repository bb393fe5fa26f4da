import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isLongshoreError, LongshoreError } from "./error.js";
import { createRedactor } from "./redactor.js";
import { secret } from "./secret.js";

const knowing = (...values) => createRedactor(values.map((value) => secret(value)));
const base64 = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part))).toString("base64");

describe("text", () => {
  test("only what is inside a secret() is masked", () => {
    const { text } = createRedactor({ user: "deployer", keys: [secret({ id: 42424242, key: "hunter2" })] });
    expect(text("deployer 42424242 hunter2")).toBe("deployer [secret] [secret]");
  });

  test("a secret is masked JSON-escaped, in a URL, in base64, and without the newline of its file", () => {
    const { text } = knowing('a"b@c/d', "token-1\n", "\ud800");
    expect(text(`a\\"b@c/d pg://app:a%22b%40c%2Fd@db ${base64('a"b@c/d')} token-1.`)).toBe(
      "[secret] pg://app:[secret]@db [secret] [secret].",
    );
  });

  test.for([
    ["encodeURIComponent", encodeURIComponent("a b&c!d/é~:")],
    ["URLSearchParams", new URLSearchParams({ p: "a b&c!d/é~:" }).toString().slice(2)],
    ["URL", Object.assign(new URL("pg://db"), { password: "a b&c!d/é~:" }).password],
    ["Go's urlquery", "a+b%26c%21d%2F%C3%A9~%3A"],
    ["Go's userinfo", "a%20b&c%21d%2F%C3%A9~%3A"],
    ["Go's PathEscape", "a%20b&c%21d%2F%C3%A9~:"],
    ["Go's JSON", "a b\\u0026c!d/é~:"],
    ["Python's quote", "a%20b%26c%21d/%C3%A9~%3A"],
    ["Python's JSON", "a b&c!d/\\u00e9~:"],
  ])("a secret is masked as %s writes it", ([, encoded]) => {
    expect(knowing("a b&c!d/é~:").text(`<${encoded}>`)).toBe("<[secret]>");
  });

  test("no part of overlapping secrets is left, and a mask is not masked again", () => {
    expect(knowing("abcdefg", "cdefghi").text("<abcdefghi>")).toBe("<[secret]>");
    expect(knowing("hunter2", "secret", "").text("hunter2 secret")).toBe("[secret] [secret]");
  });

  test("a short value is masked only where it is the whole string", () => {
    const { text } = knowing({ db: 0, pin: "1234" });
    expect(["10.0.0.7", "port 12345", "1234\n"].map((line) => text(line))).toEqual([
      "10.0.0.7",
      "port 12345",
      "[secret]\n",
    ]);
  });

  test("each line of a secret is masked, whatever is put between them", () => {
    expect(knowing("first line\r\n  second line\r\n").text("> first line\n> second line")).toBe(
      "> [secret]\n> [secret]",
    );
  });

  test("what a secret was derived from is masked with it", () => {
    const { text } = createRedactor(
      secret`A=${secret("hunter2")}`,
      secret("swordfish").map((word) => `B=${word}`),
    );
    expect(text("hunter2 and swordfish")).toBe("[secret] and [secret]");
  });

  test("strings and bytes are found in base64 at any alignment, wrapped or not", () => {
    const hidden = fc.oneof(fc.uint8Array({ minLength: 6, maxLength: 200 }), fc.string({ minLength: 6 }));
    fc.assert(
      fc.property(hidden, fc.string({ maxLength: 70 }), fc.string(), (value, before, after) => {
        const { contains } = knowing(value);
        const encoded = base64(before, value, after);
        const wrapped = encoded.replace(/.{64}/g, "$&\n");
        const urlSafe = Buffer.from(encoded, "base64").toString("base64url");
        expect([encoded, wrapped, urlSafe].map(contains)).toEqual([true, true, true]);
      }),
      { seed: 12, numRuns: 300 },
    );
  });

  test("secret bytes are found in other bytes, and in hex", () => {
    const key = Buffer.from("00ff10fe20fd30fc", "hex");
    const { contains } = knowing(key);
    expect(
      [Buffer.concat([Buffer.from("k="), key]), key.toString("hex"), Buffer.from("other")].map(contains),
    ).toEqual([true, true, false]);
  });

  test("the tail of a log loses the end of a secret that was cut", () => {
    expect(knowing("hunter2").text("ter2 then hunter2", { truncated: true })).toBe(" then [secret]");
  });
});

test("a stream is masked as the whole would be, wherever it is cut", () => {
  const key = "k".repeat(30) + "0123456789".repeat(9);
  const redactor = knowing("hunter2", "two\nlines here", key);
  const whole = `a hunter2 b hunt two\nlines here\n${base64(key).replace(/.{76}/g, "$&\n")}\n.`;
  for (let cut = 0; cut <= whole.length; cut++) {
    const stream = redactor.stream();
    const shown = stream.write(whole.slice(0, cut)) + stream.write(whole.slice(cut)) + stream.end();
    expect(shown, `cut at ${cut}`).toBe("a [secret] b hunt [secret]\n[secret]\n.");
  }
});

describe("errors and data", () => {
  const redactor = knowing("hunter2", "warning");

  test("an error is copied with its class, code and cause, and live objects stay as they are", () => {
    class ApiError extends Error {}
    const client = { headers: { authorization: "Bearer hunter2" }, self: {} };
    client.self = client;
    const cause = Object.assign(new ApiError("refused hunter2"), { client });
    const error = new LongshoreError("FAILED", "login with hunter2", { cause, retryable: true });

    const masked = redactor.error(error);
    expect(inspect(masked, { depth: 9, showHidden: true })).not.toContain("hunter2");
    expect([isLongshoreError(masked, "FAILED"), masked.retryable, masked.cause instanceof ApiError]).toEqual([
      true,
      true,
      true,
    ]);
    expect([error.message, client.headers.authorization]).toEqual(["login with hunter2", "Bearer hunter2"]);
  });

  test("secrets are masked in instances, collections, URLs, bytes and frozen or built-in errors", () => {
    class Client {
      token = "hunter2";
    }
    const held = [
      new Client(),
      new Map([["a", "hunter2"]]),
      new Set(["hunter2"]),
      new Headers({ authorization: "hunter2" }),
      new URL("https://app:hunter2@example.com"),
      Buffer.from("hunter2"),
      Object.freeze(new Error("hunter2")),
      new DOMException("hunter2", "AbortError"),
      new AggregateError([new Error("hunter2")]),
    ];
    for (const item of held)
      expect(inspect(redactor.error(item), { depth: 9 })).toMatch(/^(?!.*hunter2).*\[secret\]/s);
  });

  test("what holds no secret is returned as it is", () => {
    const error = new Error("plain");
    expect(redactor.error(error)).toBe(error);
  });

  test("the keywords of an event stay", () => {
    expect(redactor.data({ level: "warning", message: "a warning" })).toEqual({
      level: "warning",
      message: "a [secret]",
    });
  });
});
