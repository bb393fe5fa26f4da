import { expect, test } from "vitest";
import type { DeletionOptions } from "../spec/spec.js";
import { orderDeletion, STAGES, stageOf } from "./order.js";

const entry = (apiVersion: string, kind: string, namespace?: string, wave?: number) => ({
  apiVersion,
  kind,
  name: "a",
  namespace,
  wave,
});

const ENTRIES = [
  entry("v1", "Namespace"),
  entry("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  entry("rbac.authorization.k8s.io/v1", "ClusterRole"),
  entry("v1", "ConfigMap", "shop"),
  entry("apps/v1", "Deployment", "shop"),
  entry("example.com/v1", "Widget", "shop"),
  entry("apiregistration.k8s.io/v1", "APIService"),
  entry("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
];

function order(options: DeletionOptions, entries = ENTRIES) {
  const { steps, kept } = orderDeletion(entries, options);
  const kinds = (list: readonly { kind: string }[]) => list.map(({ kind }) => kind).join(" ");
  return { steps: steps.map((step) => kinds(step.entries)), kept: kinds(kept) };
}

test("objects are applied after what they need", () => {
  expect(ENTRIES.map((one) => STAGES.indexOf(stageOf(one)))).toEqual([0, 0, 1, 2, 3, 4, 5, 5]);
});

test("webhooks are deleted first, custom resources before their controllers, and CRDs and Namespaces not at all", () => {
  expect(order({})).toEqual({
    steps: ["ValidatingWebhookConfiguration", "Widget", "APIService", "ConfigMap Deployment", "ClusterRole"],
    kept: "Namespace CustomResourceDefinition",
  });
});

test("CRDs and Namespaces go last when they are asked for", () => {
  expect(order({ deleteCrds: true, deleteNamespaces: true }).steps.slice(-2)).toEqual([
    "CustomResourceDefinition",
    "Namespace",
  ]);
});

test("waves are deleted in reverse", () => {
  const entries = [
    entry("example.com/v1", "Widget", "shop", -1),
    entry("v1", "ConfigMap", "shop", 1),
    entry("v1", "Secret", "shop"),
  ];
  expect(order({}, entries).steps).toEqual(["ConfigMap", "Secret", "Widget"]);
});

test("groups go first, and select a CRD or a Namespace only by its kind", () => {
  const { steps, kept } = order({
    deletionGroups: [
      { select: [{ kind: "Namespace" }] },
      { select: "namespaced" },
      { select: [{ name: "a" }] },
    ],
  });
  expect(steps).toEqual([
    "Namespace",
    "ConfigMap Deployment Widget",
    "ClusterRole APIService ValidatingWebhookConfiguration",
  ]);
  expect(kept).toBe("CustomResourceDefinition");
});
