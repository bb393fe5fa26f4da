import { afterEach, expect, vi } from "vitest";
import { failure, test } from "../../test/scratch.js";
import { startCluster, whyNoRealNode } from "../index.js";
import { cgroupHierarchies } from "./requirements.js";

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test("without root, starting a real node says so and names the other kind", async () => {
  vi.spyOn(process, "getuid").mockReturnValue(1000);
  expect(await failure(startCluster({ node: "real" }))).toMatchObject({
    code: "TESTING_NO_REAL_NODE",
    message: "A real node needs root. Or use the simulated node.",
  });
});

test("one command installs all that is missing", async ({ folder }) => {
  vi.spyOn(process, "getuid").mockReturnValue(0);
  vi.stubEnv("PATH", folder);
  vi.stubEnv("LONGSHORE_CNI", folder);
  expect(await whyNoRealNode()).toContain(
    '"apt-get install containernetworking-plugins containerd runc busybox-static socat iproute2 iptables util-linux"',
  );
});

test("only writable cgroup hierarchies count, of either version", () => {
  const mounts = [
    "tmpfs /sys/fs/cgroup tmpfs rw,mode=755 0 0",
    "cgroup /sys/fs/cgroup/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0",
    "cgroup /sys/fs/cgroup/pids cgroup ro,pids 0 0",
    "cgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0",
  ];
  expect(cgroupHierarchies(mounts.join("\n"))).toEqual([
    "/sys/fs/cgroup/cpu,cpuacct",
    "/sys/fs/cgroup/unified",
  ]);
});
