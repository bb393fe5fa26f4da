import { shareCluster } from "@longshore/testing";
import type { TestProject } from "vitest/node";

/** Starts the cluster that all `*.cluster.test.ts` files share. */
export default (project: TestProject) => shareCluster(project, { containerUptime: "1m" });
