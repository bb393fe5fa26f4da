import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { waitUntil } from "@longshore/waiter";
import * as esbuild from "esbuild";

const BUILD = join(import.meta.dirname, "../dist/index.js");

/**
 * Writes the build as one file in `folder`, for a process that gives up root. Such a process cannot load a lazy
 * module from a checkout that only root may read.
 */
export async function bundleInto(folder: string): Promise<string> {
  const outfile = join(folder, "testing.mjs");
  await esbuild.build({ entryPoints: [BUILD], outfile, bundle: true, platform: "node", format: "esm" });
  return outfile;
}

/** The ways in which a process that has started servers may end. */
export const ENDINGS = ["stop", "exit", "crash", "Ctrl-C", "kill -9"] as const;

/**
 * Runs `body` in a process of its own, on the build, with `folder` for its temporary files. The body has the
 * package as `testing`, and returns the servers that it started and whatever it has to tell.
 */
export async function startOwner<Told>(
  folder: string,
  body: string,
  env: NodeJS.ProcessEnv = {},
  build = BUILD,
) {
  const source = `
    import * as testing from "${pathToFileURL(build).href}";
    const { servers, told } = await (async () => { ${body} })();
    process.stdin.once("data", async (ending) => {
      if (String(ending) === "crash") throw new Error("The test crashed.");
      if (String(ending) === "exit") process.exit();
      await Promise.all(servers.map((server) => server.stop()));
    });
    console.log(JSON.stringify(told ?? null));`;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", source], {
    cwd: folder,
    env: { ...process.env, TMPDIR: folder, ...env },
    detached: true,
  });
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  const closed = once(child, "close");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), closed.then(() => [])]);
  if (line === undefined) throw new Error(stderr);

  const pid = Number(child.pid);
  const processes = descendants(pid);
  const names = readdirSync(folder);
  /** All that the servers have on this machine. Namespaces last as long as a process or a mount holds them. */
  const traces = () => ({
    processes: processes.flatMap((each) => describe(each) ?? []),
    files: readdirSync(folder),
    cgroups: names.flatMap(cgroupsNamed),
    mounts: read("/proc/self/mounts")
      .split("\n")
      .filter((mount) => mount.includes(folder)),
  });

  return {
    told: JSON.parse(line) as Told,
    traces,
    listeners: () => listenersOf([pid, ...processes]),
    /** Ends the process, and resolves once nothing is left. After `stop`, that must be at once. */
    async end(ending: (typeof ENDINGS)[number]) {
      // A terminal signals the whole group.
      if (ending === "Ctrl-C") process.kill(-pid, "SIGINT");
      else if (ending === "kill -9") process.kill(-pid, "SIGKILL");
      else child.stdin.end(ending);
      const [exitCode] = await closed;
      if (ending === "stop" && exitCode !== 0) throw new Error(stderr);
      const until = (left: object) => Object.values(left).flat().length === 0;
      await waitUntil(traces, { until, interval: 20, timeout: ending === "stop" ? 0 : "1m" }).catch(() => {
        throw new Error(`Left behind: ${JSON.stringify(traces())}`);
      });
    },
    async stop() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}

function descendants(pid: number): number[] {
  const parents = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map(
      (name) => [Number(name), Number(/^PPid:\s+(\d+)/m.exec(read(`/proc/${name}/status`))?.[1])] as const,
    );
  const below = (parent: number): number[] =>
    parents.flatMap(([each, itsParent]) => (itsParent === parent ? [each, ...below(each)] : []));
  return below(pid);
}

/** `NAME UID` of a process that still runs. */
function describe(pid: number): string | undefined {
  const status = /^Name:\s+(.*)\n[^]*^State:\s+[^Z\s][^]*^Uid:\s+(\d+)/m.exec(read(`/proc/${pid}/status`));
  return status?.slice(1).join(" ");
}

/** The TCP addresses on which these processes listen. Any but 127.0.0.1 stays in the kernel's notation. */
function listenersOf(pids: number[]): string[] {
  const open = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/fd`).map((fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`))),
  );
  // proc_net(5): the address is field 2, the state field 4, and the inode field 10.
  return `${read("/proc/net/tcp")}${read("/proc/net/tcp6")}`
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === "0A" && open.includes(`socket:[${fields[9]}]`))
    .map(([, address = ""]) =>
      address.replace(/^0100007F:(\w+)/, (_, port) => `127.0.0.1:${parseInt(port, 16)}`),
    );
}

const cgroupsNamed = (name: string) =>
  ["", ...readdirSync("/sys/fs/cgroup")]
    .map((hierarchy) => join("/sys/fs/cgroup", hierarchy, name))
    .filter((path) => existsSync(path));

const read = (file: string) => attempt(() => readFileSync(file, "utf8"));

/** What is under /proc may go at any moment. */
function attempt(look: () => string): string {
  try {
    return look();
  } catch {
    return "";
  }
}
