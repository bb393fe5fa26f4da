import { sharedCluster } from "@longshore/testing";
import { retry } from "@longshore/waiter";
import { expect, test } from "vitest";
import { checkDemo } from "../test/check-demo.ts";

const cluster = sharedCluster();

test("the demo runs on the real node, and its Service answers", () =>
  checkDemo(cluster, async (ip) => {
    // kube-proxy learns of a ready pod a moment after the Deployment does.
    const page = await retry(
      () => cluster.exec(["busybox", "timeout", "3", "busybox", "wget", "-qO-", `http://${ip}/`]),
      { timeout: "60s", backoff: { max: "1s" } },
    );
    expect(page).toBe("Hello from Longshore\n");
  }));
