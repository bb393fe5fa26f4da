import { expect, test } from "vitest";
import { secret } from "./secret.js";
import * as is from "./validators.js";

const options = is.object(
  { host: is.nonEmptyString, timeout: is.duration, ports: is.arrayOf(is.positiveInteger), labels: is.labels },
  "host",
);

test("gives every problem with its path", () => {
  expect(options({ timeout: "soon", ports: [22, 0], labels: { "a.b": 1 } }, "")).toEqual([
    { path: "host", message: "is required" },
    { path: "timeout", message: 'expected milliseconds, or a duration such as "1m30s"' },
    { path: "ports[1]", message: "expected a positive integer" },
    { path: 'labels["a.b"]', message: "expected a string" },
  ]);
});

test("takes an undefined option as left out", () => {
  expect(options({ host: "a", timeout: undefined }, "")).toEqual([]);
});

test.for(["timeOut", "timout", "timeouts", "tiemout", "timeoot"])("reads %s as a slip for timeout", (key) => {
  expect(options({ host: "a", [key]: 1 }, "")).toEqual([
    { path: key, message: "unknown option; did you mean timeout?" },
  ]);
});

test.for(["deadline", "toString"])("lists the options when given %s", (key) => {
  expect(() => is.assert("a call", { host: "a", [key]: 1 }, options)).toThrow(
    `Invalid input for a call: ${key}: unknown option; expected one of host, timeout, ports, labels`,
  );
});

test("refines only a value that the validator accepts", () => {
  const even = is.refined(is.integer, (value: number) => value % 2 === 1 && "expected an even number");
  expect([even(2, ""), even(3, ""), even("3", "")].map((issues) => issues[0]?.message)).toEqual([
    undefined,
    "expected an even number",
    "expected an integer",
  ]);
});

test("a secret of an unset variable is not a password", () => {
  const problems = ["a", secret("a"), secret(undefined)].map((value) => is.stringOrSecret(value, "").length);
  expect(problems).toEqual([0, 0, 1]);
});
