import { expect, test } from "vitest";
import { secret } from "./secret.js";
import { data } from "./user-data.js";

const password = secret("hunter2");
const paths = (value) => data(value, "values").map(({ path }) => path);

test.for([
  ["a template string", `PASSWORD=${password}`],
  ["concatenation", "PASSWORD=" + password],
  ["join", ["[db]", password, ""].join("\n")],
  ["JSON", JSON.stringify({ password })],
  ["a round trip through JSON", JSON.parse(JSON.stringify(password))],
  ["a URL", `pg://app:${encodeURIComponent(password)}@db`],
  ["bytes", Buffer.from(`PASSWORD=${password}`)],
  ["another secret", secret({ line: `PASSWORD=${password}` })],
  ...["", "a", "ab"].map((user) => [
    `base64 after "${user}"`,
    Buffer.from(`${user}${password}`).toString("base64"),
  ]),
])("a secret that was converted to a string by %s is refused", ([, value]) => {
  expect(data({ env: [value] }, "values")).toEqual([
    { path: "values.env[0]", message: expect.stringContaining("secret`PASSWORD=${password}`") },
  ]);
});

test("a [secret] that somebody wrote is accepted", () => {
  expect(
    paths(["[secret]\nkey = 1\n", secret("[secret]"), 'mask = "[secret]"', secret`A=${password}`]),
  ).toEqual([]);
});

test("a cycle is refused where it closes, and a shared object is none", () => {
  const values = { db: { parent: {} } };
  values.db.parent = values;
  const shared = {};
  expect([paths(values), paths([shared, shared])]).toEqual([["values.db.parent"], []]);
});

test("extreme depth and exponential sharing are refused", () => {
  const nest = (levels, wrap) => Array.from({ length: levels }).reduce(wrap, 1);
  expect(
    data(
      nest(100_000, (a) => ({ a })),
      "",
    ),
  ).toEqual([{ path: "a.a.a", message: "is nested more than 256 levels deep" }]);
  expect(
    data(
      nest(60, (a) => [a, a]),
      "",
    ),
  ).toEqual([{ path: "", message: "expands to more than 5000000 values" }]);
});
