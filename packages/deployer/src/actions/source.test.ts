import { createRedactor } from "@longshore/core";
import type { Manifest } from "@longshore/kube";
import { expect, test } from "vitest";
import { objectName } from "../charts/rendering.js";
import type { Transform } from "../spec/spec.js";
import { applyTransform } from "./source.js";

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
