import { sharedCluster } from "@longshore/testing";
import { beforeAll, expect, test } from "vitest";
import { creatableKinds, fieldsOf } from "../scripts/kinds.js";

const get = async (path) => JSON.parse(await sharedCluster().kubectl(["get", "--raw", path]));

/** The API server's own kinds, each with its schema. Other tests add CRDs, whose schemas are named otherwise. */
let definitions;
let served;
beforeAll(async () => {
  const openApi = await get("/openapi/v2");
  definitions = openApi.definitions;
  served = Object.entries(openApi.paths).flatMap(([path, { post }]) => {
    const schema = post?.parameters?.find(({ name }) => name === "body")?.schema.$ref;
    if (path.includes("{name}") || !/\/io\.k8s\.(api|apiextensions-apiserver|kube-aggregator)\./.test(schema))
      return [];
    const { group, version, kind } = post["x-kubernetes-group-version-kind"];
    return [{ apiVersion: group ? `${group}/${version}` : version, kind, schema }];
  });
});

test("every kind that the API server creates has a type, with the same fields and quantities", () => {
  const kinds = creatableKinds();
  const compared = new Set();

  function compare(model, reference) {
    if (compared.has(model)) return;
    compared.add(model);
    const { properties } = definitions[reference.replace("#/definitions/", "")];
    const fields = fieldsOf(model);
    expect.soft(fields.map(({ name }) => name).sort(), model).toEqual(Object.keys(properties).sort());
    for (const { name, type, isQuantity } of fields) {
      const { $ref = "" } =
        properties[name].items ?? properties[name].additionalProperties ?? properties[name];
      expect.soft(isQuantity, `${model}.${name}`).toBe($ref.endsWith(".Quantity"));
      const [inner] = /\w*V\d\w+/.exec(type) ?? [];
      if (inner && inner !== "V1MicroTime") compare(inner, $ref);
    }
  }

  expect(served.length).toBeGreaterThan(50);
  for (const { apiVersion, kind, schema } of served) {
    const found = kinds.find((typed) => typed.apiVersion === apiVersion && typed.kind === kind);
    expect(found, `${apiVersion} ${kind}`).toBeDefined();
    compare(found.model, schema);
  }
});
