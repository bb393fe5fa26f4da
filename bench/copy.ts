// Copies 500 MiB in ten uneven layers from one registry to another, beside crane and skopeo.
// COPY_SCALE=0.05 makes the images smaller, for a quick check that it runs.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRegistryClient } from "@longshore/registry";
import { findProgram, startRegistry, type TestRegistry } from "@longshore/testing";
import { compare, type Contestant, memoryRow, report, run, speedRow } from "./harness.js";
import type { Ports } from "./registry/source.js";

const scale = Number(process.env.COPY_SCALE ?? 1);
const [crane, skopeo] = await Promise.all([findProgram("crane"), findProgram("skopeo")]);
const work = await mkdtemp(join(tmpdir(), "longshore-bench-"));
const options = { cache: { dir: join(work, "cache") }, dockerConfig: false as const };
const env = { ...process.env, DOCKER_CONFIG: work };

async function copyInNewProcess(from: string, to: string): Promise<number> {
  const script = join(import.meta.dirname, "registry", "copy.js");
  return Number(await run(process.execPath, [script, JSON.stringify({ from, to, options })]));
}

async function race(
  title: string,
  from: string,
  to: () => string,
  { rounds, target, ...hooks }: Omit<Contestant, "run"> & { rounds: number; target: number },
) {
  const skopeoFlags = ["--preserve-digests", "--src-tls-verify=false", "--dest-tls-verify=false"];
  const times = await compare(
    {
      ours: { ...hooks, run: () => createRegistryClient(options).copy(from, to()) },
      whole: { ...hooks, run: () => copyInNewProcess(from, to()) },
      crane: { ...hooks, run: () => run(crane, ["copy", from, to()], { env }) },
      skopeo: {
        ...hooks,
        run: () =>
          run(skopeo, ["--insecure-policy", "copy", ...skopeoFlags, `docker://${from}`, `docker://${to()}`], {
            env,
          }),
      },
    },
    rounds,
  );
  return [
    speedRow(title, times.ours, ["crane", times.crane], target),
    speedRow(title, times.ours, ["skopeo", times.skopeo]),
    speedRow(`${title}, whole process`, times.whole, ["crane", times.crane]),
  ];
}

const server = fork(join(import.meta.dirname, "registry", "source.ts"), [
  JSON.stringify({ usual: scale, huge: 10.24 * scale }),
]);
const listening = once(server, "message") as Promise<[Ports]>;
const outer = await startRegistry({ kind: "distribution" });
let inner: TestRegistry | undefined;
try {
  const [{ open, capped }] = await listening;
  // The two hosts differ, so that nothing is mounted. This runs first, since a child starts with its parent's peak.
  const memory = await copyInNewProcess(`127.0.0.1:${open}/app:huge`, `localhost:${open}/sink/app:1`);

  const from = `${outer.host}/app:1`;
  const { digest } = await createRegistryClient(options).copy(`127.0.0.1:${open}/app:usual`, from);
  const to = () => `${inner?.host ?? ""}/app:1`;
  const loopback = await race("Loopback", from, to, {
    rounds: 3,
    target: 0.8,
    before: async () => (inner = await startRegistry({ kind: "distribution" })),
    async after() {
      // Distribution has checked each blob, and that it has all those of the manifest.
      assert.equal((await run(crane, ["digest", to()], { env })).trim(), digest);
      await inner?.stop();
    },
  });
  const slow = await race(
    "25 MiB/s a connection",
    `127.0.0.1:${capped}/app:usual`,
    () => `localhost:${capped}/sink/app:1`,
    {
      rounds: 1,
      target: 1,
    },
  );
  report("Copying 500 MiB in ten layers", [...loopback, ...slow, memoryRow("Peak memory at 5 GiB", memory)]);
} finally {
  server.disconnect();
  await Promise.all([outer.stop(), inner?.stop(), rm(work, { recursive: true, force: true })]);
}
