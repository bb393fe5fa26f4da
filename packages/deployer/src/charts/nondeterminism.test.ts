import { expect, test } from "vitest";
import { differsOnlyRandomly } from "./nondeterminism.js";

test.for([
  ["a random field", { a: "x", b: 1 }, { a: "y", b: 1 }, { a: "z", b: 1 }],
  ["a random item", [1, "x"], [1, "y"], [1, "z"]],
  ["a random line", "host=a\nkey=x", "host=a\nkey=y", "host=a\nkey=z"],
  ["a string of random length", "x\nx", "y\ny\ny", "z\nz"],
])("%s is nondeterminism", ([, earlier, now, repeat]) => {
  expect(differsOnlyRandomly(earlier, now, repeat)).toBe(true);
});

test.for([
  ["another field", { a: "x", b: 1 }, { a: "y", b: 2 }, { a: "z", b: 2 }],
  ["another line", "host=a\nkey=x", "host=b\nkey=y", "host=b\nkey=z"],
  ["a new field that is random", {}, { a: "y" }, { a: "z" }],
  ["a dropped field", { a: "x", b: 1 }, { a: "y" }, { a: "z" }],
  ["a new item", ["x"], ["y", 1], ["z", 1]],
  ["a dropped item", ["x", 1], ["y"], ["z"]],
  ["another type", "x", { a: "y" }, { a: "z" }],
])("%s is a change, even beside what is random", ([, earlier, now, repeat]) => {
  expect(differsOnlyRandomly(earlier, now, repeat)).toBe(false);
});
