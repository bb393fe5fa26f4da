import type { LiveObject } from "@longshore/kube";
import { describe, expect, test } from "vitest";
import { liveOf, managed, owner } from "../../test/live-objects.js";
import { configMap, secretOf } from "../../test/objects.js";
import { appliedFields, claimFields, fingerprint, inheritFields, leaveFields } from "./managed-fields.js";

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

describe("inheriting", () => {
  const data = { "f:data": { "f:a": {} } };
  const annotated = (key: string) => ({ ...data, "f:metadata": { "f:annotations": { [`f:${key}`]: {} } } });
  const inherits = (entry: object, takeover: boolean) =>
    appliedFields(
      inheritFields(liveOf(configMap("a"), { managedFields: [entry] }), owner, takeover),
      owner.manager,
    ) !== undefined;

  test.for([
    ["kubectl-client-side-apply", "Update", data, [true, false]],
    ["kubectl", "Apply", data, [true, false]],
    ["terraform-provider-helm", "Update", annotated("meta.helm.sh/release-name"), [true, true]],
    ["kubectl-annotate", "Update", annotated("meta.helm.sh/release-name"), [false, false]],
    ["kubectl-edit", "Update", data, [false, false]],
    ["an-operator", "Apply", data, [false, false]],
  ] as const)("from %s, in a takeover and otherwise", ([manager, operation, fields, expected]) => {
    expect([true, false].map((takeover) => inherits(managed(manager, operation, fields), takeover))).toEqual(
      expected,
    );
  });

  test("takes from kubectl what it declared, and not what the server defaulted", () => {
    const key = "kubectl.kubernetes.io/last-applied-configuration";
    const managedFields = [
      managed("kubectl-client-side-apply", "Update", {
        ...annotated(key),
        "f:spec": { "f:declared": {}, "f:defaulted": {} },
      }),
    ];
    const live = liveOf(configMap("a"), { managedFields, annotations: { [key]: '{"spec":{"declared":1}}' } });
    expect(appliedFields(inheritFields(live, owner, true), owner.manager)?.["f:spec"]).toEqual({
      "f:declared": {},
    });
  });

  test("counts the keys of stringData as keys of data", () => {
    const live = liveOf(secretOf("a", {}), {
      managedFields: [managed(owner.manager, "Apply", { "f:stringData": { "f:a": {} } })],
    });
    expect(appliedFields(inheritFields(live, owner, false), owner.manager)).toEqual(data);
  });
});

test("claiming takes our fields from other managers, but not from subresources", () => {
  const fields = { "f:spec": { "f:replicas": {} } };
  const [ours, scale] = [managed("us", "Apply", fields), managed("hpa", "Update", fields, "scale")];
  const managedFields = [
    ours,
    scale,
    managed("gone", "Update", fields),
    managed("left", "Update", { "f:spec": { "f:replicas": {}, "f:paused": {} } }),
  ];
  expect(claimFields(liveOf(configMap("a"), { managedFields }), "us").metadata.managedFields).toEqual([
    ours,
    scale,
    managed("left", "Update", { "f:spec": { "f:paused": {} } }),
  ]);
});

test("the fingerprint follows our fields only", () => {
  const of = (data: Record<string, string>) =>
    fingerprint(liveOf(configMap("a", data)), configMap("a", { a: "1" }), "us");
  expect(of({ a: "1", theirs: "1" })).toBe(of({ a: "1" }));
  expect(of({ a: "2" })).not.toBe(of({ a: "1" }));
});
