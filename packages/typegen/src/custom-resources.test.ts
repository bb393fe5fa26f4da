import { expect, test } from "vitest";
import { createCompiler } from "../test/compiler.js";
import { crd, crdVersion, createProject } from "../test/project.js";
import { generateCrds } from "./generate.js";

const project = createProject();
const { refused } = createCompiler(project);
const string = { type: "string" };
const spec = {
  type: "object",
  required: ["domain", "tier"],
  properties: {
    domain: string,
    tier: { type: "string", enum: ["free", "paid"], default: "free" },
    port: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, string] },
    note: { type: "string", nullable: true },
    raw: { "x-kubernetes-preserve-unknown-fields": true },
    config: { type: "object", "x-kubernetes-preserve-unknown-fields": true, properties: { mode: string } },
    template: { type: "object", "x-kubernetes-embedded-resource": true, properties: { spec: string } },
  },
};
const folder = project.write("crds", {
  "shop.json": crd("shop.example.com", "Shop", [
    crdVersion("v1", spec),
    crdVersion("v1beta1", { type: "object", properties: { host: string } }),
    crdVersion("v1alpha1", spec, { served: false }),
  ]),
  "secret.json": crd("a.example.org", "Secret", [crdVersion("v1", string)]),
  "same-kind.json": crd("b.example.org", "Secret", [crdVersion("v1", { type: "integer" })]),
  "not-a-crd.json": { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } },
});

test("each served version of a CRD has a type, which manifestWith takes", async () => {
  const { text } = await generateCrds([folder], {});
  const call = (apiVersion: string, kind: string, spec: string) =>
    `manifest({ apiVersion: "${apiVersion}", kind: "${kind}", metadata: { name: "a" }, spec: ${spec} })`;
  const shop = (spec: string, version = "v1") => call(`shop.example.com/${version}`, "Shop", spec);
  const valid = [
    `export const shop = ${shop('{ domain: secret("a"), port: 80, note: null, raw: [1] }')};`,
    "export const { spec } = shop;",
    "shop satisfies V1Shop satisfies Manifest;",
    shop(
      '{ domain: "a", port: "http", config: { mode: "a", more: 1 }, template: { kind: "A", metadata: {} } }',
    ),
    shop('{ host: "a" }', "v1beta1"),
    `${call("a.example.org/v1", "Secret", '"a"')} satisfies AExampleOrgV1Secret`,
    call("b.example.org/v1", "Secret", "1"),
  ];
  const invalid = [
    shop("{}"),
    shop('{ domain: "a", prot: 80 }'),
    shop('{ domain: "a", port: true }'),
    shop("{ domain: null }"),
    shop('{ domain: "a", tier: "gold" }'),
    shop('{ domain: "a", config: { mode: 1 } }'),
    shop('{ domain: "a" }', "v1alpha1"),
    call("b.example.org/v1", "Secret", '"a"'),
  ];
  const head = [
    'import { secret } from "longshore/core";',
    'import type { Manifest } from "longshore/kube";',
    'import { manifestWith } from "longshore/manifests";',
    'import type { AExampleOrgV1Secret, CustomResource, V1Shop } from "./types.js";',
    "export const manifest = manifestWith<CustomResource>();",
  ];
  expect(refused(text, [...head, ...valid, ...invalid])).toEqual(invalid);
});

test("a group selects itself and its subgroups", async () => {
  const { text } = await generateCrds([folder], { group: ["example.com", "a.example.org", "ample.org"] });
  expect(text.match(/(?<=apiVersion: ").*(?=")/g)).toEqual([
    "a.example.org/v1",
    "shop.example.com/v1",
    "shop.example.com/v1beta1",
  ]);
});

test("no source, no CRD and an incomplete CRD are errors", async () => {
  await expect(generateCrds([], {})).rejects.toThrow("or pass --cluster");
  await expect(generateCrds([`${folder}/not-a-crd.json`], {})).rejects.toMatchObject({
    code: "MANIFEST_EMPTY",
  });
  const broken = project.write("broken", { "a.json": { ...crd("a.example", "A", []), spec: {} } });
  await expect(generateCrds([broken], {})).rejects.toThrow(/as\.a\.example[^]*spec\.names\.kind/);
});
