import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectCluster, type WaitOptions, type WaitTarget } from "@longshore/kube";
import { startCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";

export type Lab = Awaited<ReturnType<typeof openLab>>;

/** A program that has run to its end, or to its timeout. Times are those of `performance.now()`. */
export interface Finished {
  startedAt: number;
  /** When it first printed, which each contestant does as soon as its wait has returned. */
  printedAt: number;
  endedAt: number;
  output: string;
}

/** What our contestant prints. Times are in milliseconds, and of the wait alone. */
export interface Figures {
  ready: number;
  elapsed: number;
  cpu: number;
  /** By how many bytes the wait raised the peak of the process's memory. */
  growth: number;
}

// Ours runs as a process of its own too, and pays for starting Node.
const CONTESTANT = `
  import { text } from "node:stream/consumers";
  import { connectCluster, waitFor } from "@longshore/kube";
  const [targets, options] = JSON.parse(await text(process.stdin));
  const { stdout } = process;
  const cluster = await connectCluster();
  await Promise.all([cluster.version(), waitFor(cluster, [], options)]);
  const [peak, before] = [process.resourceUsage().maxRSS, process.cpuUsage()];
  const { objects, elapsed } = await waitFor(cluster, targets, options);
  stdout.write("\\n");
  const { user, system } = process.cpuUsage(before);
  const growth = (process.resourceUsage().maxRSS - peak) * 1024;
  const ready = objects.filter(({ verdict }) => verdict.status === "ready").length;
  stdout.write(JSON.stringify({ ready, elapsed, cpu: (user + system) / 1000, growth }));
  await cluster.close();`;

const USER = "contestant";

/** A cluster whose audit log shows what the contestants ask of it. */
export async function openLab() {
  const folder = await mkdtemp(join(tmpdir(), "longshore-bench-"));
  const [policy, log] = [join(folder, "policy.json"), join(folder, "audit.log")];
  const rules = [{ level: "Metadata", users: [USER], omitStages: ["ResponseStarted", "ResponseComplete"] }];
  await writeFile(policy, JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }));
  const server = await startCluster({
    // kubectl wait has no counterpart to stableFor.
    containerUptime: "1m",
    apiServerFlags: [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`],
  });
  const admin = await connectCluster({ kubeconfig: server.kubeconfig });
  const KUBECONFIG = await server.kubeconfigFor({ user: USER, groups: ["system:masters"] });
  const env = { ...process.env, KUBECONFIG, HOME: folder };

  async function start(program: string, args: string[], { input = "", timeout = 0 } = {}): Promise<Finished> {
    const startedAt = performance.now();
    const child = spawn(program, args, {
      env,
      timeout,
      cwd: import.meta.dirname,
      stdio: ["pipe", "pipe", "inherit"],
    });
    child.stdin.end(input);
    let [printedAt, output] = [Infinity, ""];
    child.stdout.on("data", (chunk: Buffer) => {
      printedAt = Math.min(printedAt, performance.now());
      output += chunk.toString();
    });
    const [code] = (await once(child, "close")) as [number];
    if (code !== 0 && !child.killed) throw new Error(`${program} exited with ${code}.`);
    return { startedAt, printedAt, endedAt: performance.now(), output };
  }

  // The last line is empty, or is still being written.
  const requests = async () =>
    (await readFile(log, "utf8"))
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line) as { verb: string; requestURI: string; userAgent: string });

  return {
    server,
    admin,
    folder,
    start,
    startOurs: (targets: WaitTarget[], options: WaitOptions = {}) =>
      start(process.execPath, ["--input-type=module", "-e", CONTESTANT], {
        input: JSON.stringify([targets, options]),
      }),
    /** Records the contestants' requests from now on. */
    async meter() {
      const from = (await requests()).length;
      const since = async () => (await requests()).slice(from);
      const isWatching = async (program: string, words: string) =>
        (await since()).some(
          ({ verb, requestURI, userAgent }) =>
            verb === "watch" && userAgent.toLowerCase().startsWith(program) && requestURI.includes(words),
        );
      return {
        verbs: async () => (await since()).map(({ verb }) => verb),
        /** Resolves once the program has a watch with these words in its URL. */
        watching: (program = "longshore", words = "") =>
          waitUntil(() => isWatching(program, words), { interval: 100 }),
      };
    },
    async close() {
      await admin.close();
      await server.stop();
      await rm(folder, { recursive: true });
    },
  };
}
