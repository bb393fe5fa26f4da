import { type Cluster, connectCluster, secretState } from "@longshore/kube";
import { sharedCluster } from "@longshore/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { checkModel, seeds } from "../../test/model.js";
import { testStoreContract } from "../../test/store-contract.js";

const shared = sharedCluster();
const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
let cluster: Cluster;

beforeAll(async () => {
  cluster = await connectCluster({ kubeconfig: shared.kubeconfig });
});
afterAll(() => cluster.close());

async function open() {
  const namespace = await shared.createNamespace("state");
  return {
    // No renewal comes within a test, where it would undo `expire`.
    store: secretState({ cluster, namespace, leaseDuration: "1h" }),
    async expire(stack: string) {
      const lease = (await cluster.get({ ...LEASE, namespace, name: `longshore.state.${stack}` }))!;
      // Expiry goes by the server's record of the last renewal. Without that record, it goes by `renewTime`.
      const metadata = { ...lease.metadata, managedFields: [{}] };
      const spec = { ...(lease.spec as object), renewTime: "2000-01-01T00:00:00.000000Z" };
      const aged = await cluster.replace({ ...lease, spec });
      await cluster.replace({
        ...aged,
        metadata: { ...metadata, resourceVersion: aged.metadata.resourceVersion },
      });
    },
    async leftovers() {
      const kinds = [LEASE, { apiVersion: "v1", kind: "Secret" }];
      const objects = await Promise.all(kinds.map((kind) => cluster.list({ ...kind, namespace })));
      return objects.flat().map(({ metadata }) => metadata.name);
    },
  };
}

testStoreContract(open);

test.for(seeds(1))("the world converges after a fault at any step (seed %i)", async (seed) => {
  const { store, leftovers } = await open();
  await checkModel(store, seed, { size: 2, concurrency: 8 });
  expect(await leftovers()).toEqual([]);
});
