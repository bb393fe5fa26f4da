import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { eventually, shared } from "../../test/cluster-test.js";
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
