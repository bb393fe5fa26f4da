import { expect, test } from "vitest";
import { differingFields, pathsToLeave } from "./rerender.js";

test.for<[string, object, object, string[]]>([
  ["a dropped field", { a: 1, b: 2 }, { a: 1 }, ["b"]],
  ["an added field", { a: 1 }, { a: 1, b: 2 }, []],
  ["each key of a dropped mapping", { m: { "x/y": 1 } }, {}, ['m["x/y"]']],
  ["a whole list of scalars", { args: ["a", "b"] }, { args: ["a"] }, ["args"]],
  [
    "a field of a named item",
    { l: [{ name: "a" }, { name: "b", v: 1 }] },
    { l: [{ name: "b" }, { name: "a" }] },
    ["l[1].v"],
  ],
  ["a dropped item but for its name", { l: [{ name: "a", v: 1 }] }, { l: [] }, ["l[0].v"]],
  ["a whole list whose items cannot be paired", { l: [{ v: 1 }, { v: 2 }] }, { l: [{ v: 2 }] }, ["l"]],
])("%s: %j against %j differs at %j", ([, install, upgrade, paths]) => {
  expect(differingFields(install, upgrade).map(({ path }) => path)).toEqual(paths);
});

test("a field that an upgrade sets too is left alone only while it has the upgrade's value", () => {
  const fields = differingFields({ data: { seed: "1", mode: "open" } }, { data: { mode: "closed" } });
  const left = (data: object) =>
    pathsToLeave(fields, { apiVersion: "v1", kind: "ConfigMap", metadata: {}, data });
  expect([{ mode: "closed" }, { mode: "other" }, {}].map(left)).toEqual([
    ["data.seed", "data.mode"],
    ["data.seed"],
    ["data.seed"],
  ]);
});
