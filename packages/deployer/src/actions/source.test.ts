import { createRedactor } from "@longshore/core";
import type { Manifest } from "@longshore/kube";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/scratch-files.js";
import { objectName } from "../charts/rendering.js";
import type { Transform } from "../spec/spec.js";
import { applyTransform, isSourceOf, loadSource } from "./source.js";

const configMap = (name: string, value = name): Manifest => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { value },
});
const renamed = (object: Manifest) => ({
  ...object,
  metadata: { name: `new-${object.metadata.name ?? ""}` },
});

test.for<[string, Transform]>([
  ["in place", (objects) => objects.reverse().map((object) => Object.assign(object, renamed(object)))],
  ["in copies", (objects) => objects.map(renamed)],
  ["in a copy that moves", (objects) => [...objects, ...objects.map(renamed)]],
])("secret paths follow an object that is renamed %s", async ([, transform]) => {
  const run = {
    release: { subject: "release web" },
    kube: { signal: new AbortController().signal },
    redactor: createRedactor(),
  };
  const objects = ["a", "b"].map((name) => ({ object: configMap(name), origin: { file: name } }));
  const edited = await applyTransform(run as never, { objects, crds: [], hooks: [] }, transform);
  const [before, after] = [objectName(configMap("a")), objectName(configMap("new-a"))];
  expect(edited.secretFields({ [before]: ["data.value"] })).toEqual({
    [before]: ["data.value"],
    [after]: ["data.value"],
  });
});

test("a chart is still the source of a revision whose digest covers its README, as the first release stored it", async () => {
  const chart = await scratchFolder({
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "README.md": "Web",
  });
  const cluster = {
    version: () => Promise.resolve({ gitVersion: "v1.36.0" }),
    resources: () => Promise.resolve([]),
  };
  const release = { name: "web", namespace: "shop" };
  const kube = { cluster, signal: new AbortController().signal };
  const run = {
    config: { cluster },
    release,
    kube,
    deadline: { checkpoint: () => 0 },
    redactor: createRedactor(),
  };
  const load = (size: number) => loadSource(run as never, { ...release, chart, values: { size } });
  const stored = { source: "2_R_0SgZMq4MAn9oTLhk8J" } as never;
  expect([isSourceOf(await load(1), stored), isSourceOf(await load(2), stored)]).toEqual([true, false]);
});
