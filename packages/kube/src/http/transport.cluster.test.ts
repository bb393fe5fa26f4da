import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { getEventListeners } from "node:events";
import { expect } from "vitest";
import { CONFIG_MAP, eventually, shared, test } from "../../test/cluster-test.js";
import { loadRestConfig } from "../config/rest-config.js";
import { openApi } from "./api.js";

test("a connection keeps nothing of the watches that have ended", async ({ onTestFinished }) => {
  const options = { kubeconfig: shared.kubeconfig, env: {} };
  const api = openApi(await loadRestConfig(options), options);
  onTestFinished(() => api.close());
  const held = () => getEventListeners(api.closed, "abort").length;

  const path = "/api/v1/namespaces/default/configmaps?watch=true";
  const watch = () => api.send({ method: "GET", path, action: "watch", subject: "", idleTimeout: 60_000 });
  const replies = await Promise.all(Array.from({ length: 5 }, watch));
  expect(held()).toBeGreaterThan(0);
  for (const { stream } of replies) stream?.destroy();
  await eventually(() => held() === 0);
});

test("deletions reuse a connection", async ({ connect, namespace, onTestFinished }) => {
  const cluster = await connect({ namespace, concurrency: 1 });
  const names = Array.from({ length: 20 }, (_, index) => `map-${index}`);
  await Promise.all(names.map((name) => cluster.create({ ...CONFIG_MAP, metadata: { name } })));

  let handshakes = 0;
  const count = () => void handshakes++;
  subscribe("undici:client:connected", count);
  onTestFinished(() => void unsubscribe("undici:client:connected", count));
  await Promise.all(names.map((name) => cluster.delete({ ...CONFIG_MAP, name })));
  // A pause of the machine can outlast the time for which an idle connection is kept.
  expect(handshakes).toBeLessThan(3);
});
