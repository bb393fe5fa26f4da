import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { conditions, kindOf, type Sample } from "../test/cases.js";
import * as readiness from "./index.js";
import { builtInRules } from "./rules/built-in.js";

const { assess, defineRule, readinessRules } = readiness;
const widget = kindOf("example.com/v1", "Widget");
const verdict = (status: "ready" | "failed") => ({ status, reason: "Mine", message: "by my rule" });

describe("assess", () => {
  test.for([undefined, null, 3, "Deployment", []])("takes %j for an object that does not exist", (object) => {
    expect(assess(object as undefined)).toMatchObject({ status: "pending", reason: "NotFound" });
  });

  test("names the finalizers of an object that is being deleted", () => {
    const metadata = { deletionTimestamp: new Date(0), finalizers: ["example.com/backup"] };
    expect(assess({ apiVersion: "v1", kind: "ConfigMap", metadata })).toMatchObject({
      status: "pending",
      message: "being deleted, held by example.com/backup",
    });
  });

  test("does not guess the kind of a list's item", () => {
    const item = { metadata: { name: "web" }, status: conditions("Available=True") };
    expect(assess(item)).toMatchObject({ status: "pending", reason: "NoKind" });
  });

  test("picks a rule by group as well as kind", () => {
    expect(assess(kindOf("v1", "Service")()).status).toBe("ready");
    expect(assess(kindOf("example.com/v1", "Service")()).status).toBe("pending");
  });

  test("assesses a kind whose name ends in List as any other", () => {
    expect(assess(kindOf("example.com/v1", "IPAllowList")(conditions("Ready=True"))).status).toBe("ready");
  });

  test("calls a kind with no status ready only when told that it has none", () => {
    expect(assess(widget())).toMatchObject({ status: "pending", reason: "NoStatus" });
    expect(assess(widget(), { hasStatus: false }).status).toBe("ready");
    expect(readiness.customResourceReady.assess(widget(), { hasStatus: false }).status).toBe("ready");
  });

  test("still reads a status, and a kind's rule, when told that there is none", () => {
    expect(assess(widget(conditions("Ready=False")), { hasStatus: false }).status).toBe("pending");
    expect(assess(kindOf("batch/v1", "Job")(), { hasStatus: false }).status).toBe("pending");
  });
});

describe("a rule of the caller's", () => {
  const failing = (group: string, kind?: string | string[]) =>
    defineRule({ group, kind, assess: () => verdict("failed") });

  test("comes before the built-in one", () => {
    expect(assess(kindOf("v1", "ConfigMap")(), { rules: [failing("", "ConfigMap")] })).toEqual(
      verdict("failed"),
    );
  });

  test.for([
    ["example.com", undefined, true],
    ["example.com", ["Gadget", "Widget"], true],
    ["example.com", "Gadget", false],
    ["*.com", undefined, true],
    ["*.example.com", undefined, false],
    ["ample.com", undefined, false],
  ] as const)("for %s and %j covers a Widget of example.com: %s", ([group, kind, covered]) => {
    expect(assess(widget(), { rules: [failing(group, kind as string)] }).status === "failed").toBe(covered);
  });

  test("may leave an object to the next", () => {
    const rules = [defineRule({ group: "example.com", assess: () => undefined }), failing("example.com")];
    expect(assess(widget(), { rules }).status).toBe("failed");
  });

  test("cannot make ready what is stale or being deleted", () => {
    const rules = [defineRule({ group: "example.com", assess: () => verdict("ready") })];
    const objects = [
      widget({ observedGeneration: 1 }),
      widget({ observedGeneration: 1, ...conditions("Ready=False @2") }),
      widget({}, {}, { deletionTimestamp: "2026-01-01T00:00:00Z" }),
    ];
    expect(objects.map((object) => assess(object, { rules }).status)).toEqual([
      "pending",
      "pending",
      "pending",
    ]);
  });

  test.for([() => JSON.parse("{"), () => true, () => ({ status: "ready" })])(
    "that is faulty gives pending",
    (faulty) => {
      const rules = [{ group: "example.com", assess: faulty as never }];
      expect(assess(widget(), { rules })).toMatchObject({ status: "pending", reason: "RuleError" });
    },
  );

  test("is refused with every issue", () => {
    expect(() => defineRule({ group: "apps/v1", kinds: ["Deployment"] } as never)).toThrow(
      /assess: is required\n.*group: expected a group with no version.*\n.*kinds: unknown option; did you mean kind\?/,
    );
  });

  test("can be contributed by a plugin", () => {
    const rule = failing("example.com");
    expect(readinessRules.contribute(rule)).toEqual({ point: "longshore.readiness.rules", value: rule });
  });
});

describe("the predicate of a kind", () => {
  const done = {
    observedGeneration: 2,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
  };
  const address = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
  test.for([
    ["deploymentReady", done],
    ["statefulSetReady", done],
    ["daemonSetReady", { observedGeneration: 2 }],
    ["replicaSetReady", done],
    ["replicationControllerReady", done],
    ["podReady", { phase: "Succeeded" }],
    ["jobReady", conditions("Complete=True")],
    ["serviceReady", address],
    ["ingressReady", address],
    ["persistentVolumeClaimReady", { phase: "Bound" }],
    ["persistentVolumeReady", { phase: "Available" }],
    ["namespaceReady", { phase: "Active" }],
    ["nodeReady", conditions("Ready=True")],
    ["podDisruptionBudgetReady", { observedGeneration: 2 }],
    ["horizontalPodAutoscalerReady", conditions("ScalingActive=True")],
    ["customResourceDefinitionReady", conditions("Established=True")],
    ["apiServiceReady", conditions("Available=True")],
    ["gatewayClassReady", conditions("Accepted=True")],
    ["gatewayReady", conditions("Accepted=True", "Programmed=True")],
    ["routeReady", { parents: [conditions("Accepted=True")] }],
    ["clusterOperatorReady", conditions("Available=True", "Progressing=False", "Degraded=False")],
    ["customResourceReady", { state: "online" }],
  ] as const)(
    "%s needs no kind, and refuses what is new, stale, missing or being deleted",
    ([name, status]) => {
      const item = (shown: object, more = {}) => ({
        metadata: { generation: 2, ...more },
        spec: { type: "LoadBalancer" },
        status: shown,
      });
      const objects = [
        item(status),
        item({}),
        item({ ...status, observedGeneration: 1 }),
        undefined,
        item(status, { deletionTimestamp: "x" }),
      ];
      expect(objects.map((object) => readiness[name].assess(object).status)).toEqual([
        "ready",
        "pending",
        "pending",
        "pending",
        "pending",
      ]);
    },
  );

  test("cronJobReady asks only that it exists", () => {
    expect([{}, undefined].map((object) => readiness.cronJobReady.assess(object).status)).toEqual([
      "ready",
      "pending",
    ]);
  });
});

test.for([
  { apiVersion: "v1", kind: "List", items: [] },
  { apiVersion: "networking.k8s.io/v1", kind: "IngressList", items: [{}] },
  { apiVersion: "v1", kind: "Status", status: "Success" },
  { apiVersion: "v1", kind: "Deployment" },
  { apiVersion: "apps/v1", kind: "deployment" },
])("$apiVersion $kind is not taken for a kind that only has to exist", (object) => {
  expect(assess(object)).toMatchObject({ status: "pending", inconclusive: true });
});

describe("on mangled objects of every kind with a rule", () => {
  const types = [...builtInRules, { group: "example.com", kind: "Widget" }].flatMap(
    ({ group, kind = "Widget" }) =>
      [kind]
        .flat()
        .map((name) => ({ apiVersion: group ? `${group.replace("*", "x")}/v1` : "v1", kind: name })),
  );
  const names =
    `conditions type status reason message phase state health sync comparedTo source sources replicas
    updatedReplicas readyReplicas observedGeneration containerStatuses containers waiting terminated exitCode ready
    loadBalancer ingress parents parentRefs parentRef ancestors listeners instances nodeSets byPod errors scale name
    updateStrategy rollingUpdate partition annotations managedFields finalizers generation lastTransitionTime`.split(
      /\s+/,
    );
  const words = [
    "Ready",
    "True",
    "False",
    "Failed",
    "Progressing",
    "Running",
    "LoadBalancer",
    "",
    "2",
    "__proto__",
  ];
  const { record } = fc.letrec<{ value: unknown; record: object }>((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom<unknown>(
        ...words,
        null,
        undefined,
        true,
        0,
        2,
        -1,
        0.5,
        Number.NaN,
        2n,
        new Date(Number.NaN),
      ),
      fc.array(tie("value"), { maxLength: 3 }),
      tie("record"),
    ),
    record: fc.dictionary(fc.constantFrom(...names), tie("value"), { maxKeys: 8 }),
  }));
  const parts = fc.record({ metadata: record, spec: record, status: fc.oneof(record, fc.anything()) });
  const forAll = (check: (object: Sample) => void) =>
    fc.assert(
      fc.property(parts, (body) => types.forEach((type) => check({ ...type, ...body } as Sample))),
      { seed: 5, numRuns: 120 },
    );

  test("no rule throws, or gives half a verdict", () => {
    forAll((object) => {
      const { status, reason, message } = assess(object);
      const whole = /^(ready|pending|stuck|failed)$/.test(status) && reason !== "" && message !== "";
      if (!whole || reason === "RuleError" || /undefined|\[object/.test(message))
        throw new Error(`${object.kind}: ${message}`);
    });
  });

  test("nothing stale or being deleted is ready", () => {
    forAll((object) => {
      const deleted = {
        ...object,
        metadata: { ...object.metadata, deletionTimestamp: "2026-01-01T00:00:00Z" },
      };
      const stale = {
        ...object,
        metadata: { generation: 2 },
        // A KubeVirt machine that exists reports what its controller has seen as `desiredGeneration`.
        status: {
          ...(object.status as object),
          observedGeneration: 1,
          ...(object.kind === "VirtualMachine" && { created: true, desiredGeneration: 1 }),
        },
      };
      if (assess(deleted).status === "ready" || assess(stale).status === "ready")
        throw new Error(object.kind);
    });
  });
});
