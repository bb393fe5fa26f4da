import { expect, test } from "vitest";
import { driftLines } from "./lines.js";

test("the parts in an output's drift are listed by name, unless a change is about to show them", () => {
  const fields = [
    { path: "drift[0]", after: '"Deployment shop/web: spec.replicas"' },
    { path: "revision", before: "1", after: "2" },
  ];
  const name = { address: "kubernetes.release:web", plugin: "kubernetes", kind: "release", id: "web" };
  const lines = (listParts: boolean) =>
    driftLines((text) => text, { ...name, status: "changed", paths: [], fields }, listParts);
  expect(lines(true)).toEqual([
    "! drifted kubernetes.release:web",
    "    Deployment shop/web: spec.replicas",
    "    revision: 1 → 2",
  ]);
  expect(lines(false)).toEqual(["! drifted kubernetes.release:web", "    revision: 1 → 2"]);
});
