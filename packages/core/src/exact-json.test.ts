import { expect, test } from "vitest";
import { parseExact, stringifyExact } from "./exact-json.js";

test("an integer keeps every digit, and strings and other numbers stay as they are", () => {
  const value = {
    exact: [2n ** 63n - 1n, -(2n ** 53n) - 1n],
    numbers: [2 ** 53, 2 ** 63, 0.1234567890123456, 1e21],
    'a\\":9007199254740993,': "[9007199254740993]",
  };
  const json = stringifyExact(value);
  expect(json).toContain('"exact":[9223372036854775807,-9007199254740993]');
  expect(parseExact(json)).toEqual(value);
});
