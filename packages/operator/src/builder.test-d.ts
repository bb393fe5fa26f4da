// Compiled and never run. Each `@ts-expect-error` fails the type check if its line compiles.
import { definePlugin, defineResource } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import { operatorFor } from "@longshore/operator";
import { expectTypeOf } from "vitest";
import { z } from "zod";

declare const cluster: Cluster;
const record = defineResource({
  check: z.object({ target: z.string() }),
  create: () => Promise.resolve({ ttl: 60 }),
});
const schema = z.object({ host: z.string(), replicas: z.int().default(1) });
const shops = operatorFor(cluster)
  .for({ apiVersion: "example.com/v1", kind: "Shop", schema })
  .withPlugins(definePlugin({ name: "dns", resources: { record } }));

const operator = shops
  .withProgram(async (scope, { spec }, { outputsOf }) => {
    expectTypeOf(spec).toEqualTypeOf<{ host: string; replicas: number }>();
    expectTypeOf(await outputsOf({ name: "db" })).toBeUnknown();
    expectTypeOf(await outputsOf<{ url: string }>({ name: "db" })).toEqualTypeOf<{ url: string }>();
    // @ts-expect-error -- no such plugin
    void scope.ssh;
    // @ts-expect-error -- a misspelt input
    await scope.dns.record("www", { traget: spec.host });
    return scope.dns.record("www", { target: spec.host });
  })
  .withStatus((status, run) => ({ ...status, ttl: run.phase === "succeeded" ? run.outputs.ttl : 0 }))
  .build();

const result = await operator.reconcile({ metadata: { name: "books" } });
if (result.outcome === "reconciled") expectTypeOf(result.outputs).toEqualTypeOf<{ ttl: number }>();

// @ts-expect-error -- no kind
operatorFor(cluster).withProgram(() => undefined);
// @ts-expect-error -- no program
shops.build();
