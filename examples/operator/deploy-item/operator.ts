import { isDeepStrictEqual } from "node:util";
import { definePlugin, defineResource, type ResourceContext } from "longshore";
import { createDeployer, type Deployer, type DeployerHooks, type ReleaseSpec } from "longshore/deployer";
import type { Cluster } from "longshore/kube";
import { operatorFor } from "longshore/operator";
import { z } from "zod";

// There is no `namespace` field, so a check or an export can read only the item's own namespace.
const object = z.strictObject({ apiVersion: z.string(), kind: z.string(), name: z.string() });

const schema = z.object({
  /** Only URLs are allowed, because a path would read the operator's own file system. */
  chart: z.string().regex(/^(oci|https):\/\//),
  values: z.record(z.string(), z.unknown()).default({}),
  readinessChecks: z
    .array(
      z.object({
        name: z.string(),
        objects: z.array(object),
        until: z.record(z.string(), z.unknown()).optional(),
      }),
    )
    .default([]),
  exports: z.record(z.string(), z.object({ path: z.string(), from: object.optional() })).default({}),
  timeout: z.string().default("10m"),
  schedule: z.object({ cron: z.string().optional(), every: z.string().optional() }).optional(),
});

/** Labels each deployed object with the name of its DeployItem. */
const hooks: DeployerHooks = {
  afterRender({ name, objects }) {
    for (const { metadata } of objects)
      metadata.labels = { ...metadata.labels, "example.com/deploy-item": name };
  },
};

/** A release that runs when its spec changes, and when the deployer's schedule hook says that it is due. */
function scheduled(deployer: Deployer) {
  async function reconcile(spec: ReleaseSpec, { signal, emit }: ResourceContext) {
    const { revision, exports } = await deployer.reconcile(spec, { signal, onEvent: emit });
    return { revision, exports };
  }
  async function remove({ name, namespace }: ReleaseSpec, { signal, emit }: ResourceContext) {
    await deployer.delete({ name, namespace }, { signal, onEvent: emit });
  }

  const release = defineResource({
    // The deployer validates the spec. An invalid one gives the item the condition Stalled.
    check: (spec: ReleaseSpec) => spec,
    create: reconcile,
    update: (spec, _prior, context) => reconcile(spec, context),
    async diff(spec, prior, { signal }) {
      const due = (await deployer.nextReconcile(spec, { signal }))?.getTime() ?? Infinity;
      return { action: isDeepStrictEqual(spec, prior.input) && due > Date.now() ? "same" : "update" };
    },
    delete: ({ input }, context) => remove(input, context),
    discard: remove,
  });
  return definePlugin({ name: "helm", resources: { release } });
}

/** Deploys each DeployItem's chart into the item's namespace, with the operator's own RBAC permissions. */
export function deployItemOperator(cluster: Cluster) {
  const deployer = createDeployer({ cluster, hooks });
  return operatorFor(cluster)
    .for({
      apiVersion: "example.com/v1",
      kind: "DeployItem",
      schema,
      columns: [{ name: "Revision", type: "integer", jsonPath: ".status.outputs.revision" }],
    })
    .withPlugins(scheduled(deployer))
    .withProgram(async ({ helm }, { metadata: { name, namespace }, spec }, { requeueAfter, signal }) => {
      const { readinessChecks: checks, ...settings } = spec;
      const release = { name, namespace, ...settings, readiness: { checks } } as ReleaseSpec;
      const outputs = await helm.release("chart", release);

      const next = await deployer.nextReconcile(release, { signal });
      if (next) requeueAfter(Math.max(0, next.getTime() - Date.now()));
      return outputs;
    })
    .withOptions({ installCrd: true });
}
