import { expect, test } from "vitest";
import { liveOf, managed } from "../../test/live-objects.js";
import { wideningRemovals } from "./client-side.js";
import { mergeObject, mergePatch } from "./merge.js";

const withSpec = (spec: object) => ({ apiVersion: "v1", kind: "Service", metadata: { name: "a" }, spec });
const port = (number: number, fields = {}) => ({
  [`k:{"port":${number},"protocol":"TCP"}`]: { ".": {}, "f:port": {}, ...fields },
});

const live = liveOf(
  withSpec({
    defaulted: 1,
    dropped: 1,
    applied: 1,
    selector: { a: "1", b: "1" },
    ports: [
      { port: 80, protocol: "TCP", name: "old" },
      { port: 81, protocol: "TCP" },
      { port: 82, protocol: "TCP" },
    ],
  }),
  {
    managedFields: [
      managed("us", "Apply", {
        "f:spec": {
          "f:dropped": {},
          "f:selector": {},
          "f:ports": { ...port(80, { "f:name": {} }), ...port(81) },
        },
      }),
      managed("kubectl-edit", "Update", { "f:spec": { "f:ports": port(82) } }),
      managed("argo", "Apply", { "f:spec": { "f:applied": {} } }),
    ],
  },
);
const wanted = withSpec({ selector: { a: "2" }, ports: [{ port: 80 }] });

test("drops what we applied, replaces atomic values, merges keyed lists and keeps the rest as leftovers", () => {
  const { merged, leftovers } = mergeObject(live, wanted, "us");
  expect(merged.spec).toEqual({
    defaulted: 1,
    applied: 1,
    selector: { a: "2" },
    ports: [
      { port: 80, protocol: "TCP" },
      { port: 82, protocol: "TCP" },
    ],
  });
  expect(leftovers).toEqual([
    { path: "spec.defaulted", held: false },
    { path: "spec.applied", held: true },
    { path: "spec.ports[0].protocol", held: false },
    { path: "spec.ports[2]", held: false },
  ]);
});

test("the patch removes the leftovers that it is told to", () => {
  expect(
    mergePatch(live, mergeObject(live, wanted, "us", new Set(["spec.defaulted", "spec.ports[2]"])).merged),
  ).toEqual({
    spec: {
      defaulted: null,
      dropped: null,
      selector: { a: "2", b: null },
      ports: [{ port: 80, protocol: "TCP" }],
    },
  });
});

test("leftovers are tried from the invalid field outwards", () => {
  const [far, near, at] = ["spec.replicas", "spec.volumes[0].emptyDir", "spec.volumes[0].secret.defaultMode"];
  const leftovers = [far, near, at].map((path) => ({ path, held: false }));
  expect(wideningRemovals(leftovers, ["spec.volumes[1].secret"])).toEqual([
    [at],
    [near, at],
    [far, near, at],
  ]);
});
