import { type Secret, secret } from "@longshore/core";
import { expectTypeOf, test } from "vitest";
import type { Deployer, ReleaseResource } from "../../../deployer/src/index.js";
import { renderChart, type Values } from "../index.js";

interface Web {
  replicas: number;
  image?: { tag: string };
}
declare const values: Web;
declare const deployer: Deployer;
declare const release: NonNullable<ReleaseResource["~signature"]>;

test("values take an interface: alone, as a layer, or as a secret", async () => {
  await renderChart({ chart: "./web", values });
  await deployer.reconcile({ name: "web", chart: "./web", values: ["./values.yaml", values, { toJSON: 1 }] });
  await release("web", { chart: "./web", values: secret(values) });
});

test("other objects are still refused", () => {
  expectTypeOf<Promise<Web>>().not.toExtend<Values>();
  expectTypeOf<() => Web>().not.toExtend<Values>();
  expectTypeOf<number[]>().not.toExtend<Values>();
  expectTypeOf<Map<string, string>>().not.toExtend<Values>();
  expectTypeOf<Secret<number>>().not.toExtend<Values>();
  expectTypeOf<URL>().not.toExtend<Values>();
});
