import type { LiveObject } from "@longshore/kube";
import { expect, test } from "vitest";
import { leaveFields } from "./managed-fields.js";

const pod = (containers: object[], fieldsV1?: object) =>
  ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: "a",
      uid: "1",
      resourceVersion: "1",
      managedFields: fieldsV1 && [{ manager: "us", operation: "Apply", fieldsV1 }],
    },
    spec: { containers },
  }) as LiveObject;

const wanted = pod([
  { name: "web", image: "web:2" },
  { name: "log", image: "log:2" },
  { name: "new", image: "new:2" },
]);
const live = pod(
  [
    { name: "log", image: "log:theirs" },
    { name: "web", image: "web:1" },
  ],
  {
    "f:spec": {
      "f:containers": {
        'k:{"name":"web"}': { "f:name": {}, "f:image": {} },
        'k:{"name":"log"}': { "f:name": {} },
      },
    },
  },
);

test.for([
  ["spec.containers[*].image", ["web:1", undefined, "new:2"]],
  ["spec.containers[name=log].image", ["web:2", undefined, "new:2"]],
  ['.spec["containers"][0].image', ["web:1", "log:2", "new:2"]],
  ["spec.nothing.here", ["web:2", "log:2", "new:2"]],
] as const)(
  "%s keeps what is ours as it is, drops what others took, and sets what is new",
  ([path, images]) => {
    const { containers } = leaveFields(wanted, live, [path], "us").spec as {
      containers: { image?: string }[];
    };
    expect(containers.map(({ image }) => image)).toEqual(images);
  },
);
