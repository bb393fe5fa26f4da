import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "@longshore/core";
import { catalog } from "../programs/catalog.js";
import { findInstalled } from "../programs/installed.js";
import { findStaticBusybox } from "../registry/push-image.js";
import { run } from "../sandbox/process.js";

const SYSTEM_PROGRAMS = [
  "containerd",
  "ctr",
  "runc",
  "busybox",
  "socat",
  "ip",
  "iptables",
  "unshare",
  "nsenter",
];

/** The directory of the CNI plugins, if they are installed. */
export function findCniPlugins(): string | undefined {
  const { LONGSHORE_CNI } = process.env;
  const folders = LONGSHORE_CNI ? [LONGSHORE_CNI] : ["/usr/lib/cni", "/opt/cni/bin", "/usr/libexec/cni"];
  return folders.find((folder) => existsSync(join(folder, "ptp")));
}

/** Why `startCluster({ node: "real" })` cannot work here, and what to do about it. Undefined if it can. */
export async function whyNoRealNode(): Promise<string | undefined> {
  if (process.platform !== "linux") return "A real node needs Linux.";
  if (process.getuid?.() !== 0) return "A real node needs root.";

  const absent = new Set(findCniPlugins() ? [] : ["containernetworking-plugins"]);
  for (const name of SYSTEM_PROGRAMS)
    if (!(await findInstalled(name))) absent.add(catalog.get(name)?.debian ?? name);
  if (absent.size > 0)
    return `A real node needs more programs. Run "apt-get install ${[...absent].join(" ")}".`;

  try {
    await findStaticBusybox();
    await run(["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "true"]);
  } catch (error) {
    return `A real node needs a static busybox and permission to create namespaces, which in a container takes --privileged. ${messageOf(error)}`;
  }
  const writable = cgroupHierarchies(await readFile("/proc/self/mounts", "utf8"));
  return writable.length > 0 ? undefined : "A real node needs /sys/fs/cgroup to be writable.";
}

/** The writable cgroup hierarchies in a table of mounts: one for version 2, one a controller for version 1. */
export function cgroupHierarchies(mounts: string): string[] {
  return [...mounts.matchAll(/^\S+ (\/sys\/fs\/cgroup\S*) cgroup2? rw\b/gm)].map(([, path = ""]) => path);
}

/** Makes the cgroup under which the kubelet puts all pods, so that two nodes do not end each other's. */
export async function createCgroup(name: string): Promise<void> {
  const hierarchies = cgroupHierarchies(await readFile("/proc/self/mounts", "utf8"));
  await Promise.all(hierarchies.map((hierarchy) => mkdir(join(hierarchy, name), { recursive: true })));
}
