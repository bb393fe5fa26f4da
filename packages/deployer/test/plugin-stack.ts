import { type Plugin } from "@longshore/core";
import { createStack, memoryState, type ProgramFor } from "@longshore/engine";
import { connectCluster } from "@longshore/kube";
import { sharedCluster } from "@longshore/testing";
import type { Clock } from "@longshore/waiter";
import { afterAll } from "vitest";
import { helm4 } from "./helm.js";
import { helmRenderer } from "../src/charts/index.js";
import { kubernetes } from "../src/plugin/index.js";

export const shared = sharedCluster();
export const cluster = await connectCluster({ kubeconfig: shared.kubeconfig });
afterAll(() => cluster.close());

const renderer = helmRenderer({ command: helm4.command });
export const CONFIG = { apiVersion: "v1", kind: "ConfigMap" } as const;
export const config = (name: string, data: Record<string, string> = {}) => ({
  ...CONFIG,
  metadata: { name },
  data,
});
export const actions = ({ changes }: { changes: readonly { action: string; id: string }[] }) =>
  changes.map(({ action, id }) => `${action} ${id}`);

/** A stack whose plugin opens its own connection, with a namespace of its own as the default. */
export async function setUp({
  name = "shop",
  namespace,
  plugins = [],
  clock,
}: {
  name?: string;
  namespace?: string;
  plugins?: Plugin<"other">[];
  clock?: Clock;
} = {}) {
  namespace ??= await shared.createNamespace("plugin");
  const events: unknown[] = [];
  const stack = createStack({
    name,
    plugins: [
      kubernetes({ cluster: { kubeconfig: shared.kubeconfig, namespace }, renderer, clock }),
      ...(plugins as []),
    ],
    state: memoryState(),
    onEvent: (event) => events.push(event),
  });
  const ref = (object: string) => ({ ...CONFIG, namespace, name: object });
  return {
    ...{ stack, namespace, events, ref },
    dataOf: async (object: string) => (await cluster.get(ref(object)))?.data,
    edit: (object: string, data: object) =>
      cluster.patch(ref(object), { data }, { fieldManager: "kubectl-edit" }),
  };
}

export type Program = ProgramFor<Awaited<ReturnType<typeof setUp>>["stack"]>;
