// Pulls 500 MiB in ten uneven layers into an OCI layout, beside crane, skopeo and oras.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { createHash } from "node:crypto";
import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createRegistryClient } from "@longshore/registry";
import { findProgram, startRegistry, type TestRegistry } from "@longshore/testing";
import { compare, type Contestant, memoryRow, ms, report, run, speedRow, time } from "./harness.js";
import type { Ports } from "./registry/source.js";

const [crane, skopeo, oras] = await Promise.all([
  findProgram("crane"),
  findProgram("skopeo"),
  findProgram("oras"),
]);
const work = await mkdtemp(join(tmpdir(), "longshore-bench-"));
const layout = join(work, "layout");
const cache = join(work, "cache");
const remove = (path: string) => rm(path, { recursive: true, force: true });

const settingsFor = (ca?: string) => ({ ca, cache: { dir: cache }, dockerConfig: false as const });

async function pullInNewProcess(name: string, ca?: string): Promise<number> {
  const job = JSON.stringify({ name, to: layout, options: settingsFor(ca) });
  return Number(await run(process.execPath, [join(import.meta.dirname, "registry", "pull.js"), job]));
}

/** The time and the requests that it takes to pull an image a second time. */
async function pullAgain(name: string): Promise<{ elapsed: number; requests: number }> {
  const client = createRegistryClient(settingsFor());
  await client.pull(name);
  let requests = 0;
  subscribe("undici:request:create", () => requests++);
  const elapsed = await time(() => client.pull(name, { to: layout }));
  await clear();
  return { elapsed, requests };
}

/** The layout must hold ten layers, a config and a manifest, each with its digest. */
async function checkLayout(): Promise<void> {
  const blobs = join(layout, "blobs", "sha256");
  const names = await readdir(blobs);
  assert.equal(names.length, 12);
  for (const name of names) {
    const hash = createHash("sha256");
    await pipeline(createReadStream(join(blobs, name), { highWaterMark: 2 ** 20 }), hash);
    assert.equal(hash.digest("hex"), name);
  }
}

async function clear(): Promise<void> {
  await checkLayout();
  await Promise.all([remove(layout), remove(cache)]);
}

async function race(
  title: string,
  name: string,
  settings: { rounds: number; target?: number; registry?: TestRegistry; craneOnly?: boolean },
) {
  const { rounds, target, registry, craneOnly } = settings;
  const env = { ...process.env, DOCKER_CONFIG: work, ...registry?.env };
  const peer = (program: string, ...args: string[]): Contestant => ({
    run: () => run(program, args, { env }),
    after: clear,
  });
  const others: Record<string, Contestant> = {
    skopeo: peer(
      skopeo,
      "--insecure-policy",
      "copy",
      "--preserve-digests",
      "--src-tls-verify=false",
      `docker://${name}`,
      `oci:${layout}:1`,
    ),
    oras: peer(oras, "copy", "--from-plain-http", "--to-oci-layout", name, `${layout}:1`),
  };
  const peaks: number[] = [];
  const { ours, whole, ...peers } = await compare(
    {
      // A new client each time, with no connection and an empty cache, in this process.
      ours: {
        run: () => createRegistryClient(settingsFor(registry?.ca)).pull(name, { to: layout }),
        after: clear,
      },
      whole: { run: async () => peaks.push(await pullInNewProcess(name, registry?.ca)), after: clear },
      crane: peer(crane, "pull", "--format=oci", name, layout),
      ...(craneOnly ? {} : others),
    },
    rounds,
  );

  const rows = [
    ...Object.entries(peers).map((side) =>
      speedRow(title, ours, side, side[0] === "crane" ? target : undefined),
    ),
    speedRow(`${title}, whole process`, whole, ["crane", peers.crane]),
  ];
  return { rows, memory: Math.max(...peaks) };
}

const source = fork(join(import.meta.dirname, "registry", "source.ts"), [
  JSON.stringify({ usual: 1, huge: 10.24 }),
]);
const listening = once(source, "message") as Promise<[Ports]>;
const [plain, secure] = await Promise.all([
  startRegistry({ kind: "distribution" }),
  startRegistry({ tls: true }),
]);
try {
  const [ports] = await listening;
  await Promise.all(
    [plain, secure].map(({ host, env }) =>
      run(crane, ["copy", `127.0.0.1:${ports.open}/app:usual`, `${host}/app:1`], { env }),
    ),
  );
  const loopback = await race("Loopback", `${plain.host}/app:1`, { rounds: 3, target: 0.8, registry: plain });
  const tls = await race("Loopback with TLS", `${secure.host}/app:1`, {
    rounds: 3,
    registry: secure,
    craneOnly: true,
  });
  const capped = await race("25 MiB/s a connection", `127.0.0.1:${ports.capped}/app:usual`, {
    rounds: 1,
    target: 2.5,
  });

  const { elapsed, requests } = await pullAgain(`${plain.host}/app:1`);
  const huge = await pullInNewProcess(`127.0.0.1:${ports.open}/app:huge`);
  await clear();

  report("Pulling 500 MiB in ten layers", [
    ...loopback.rows,
    ...tls.rows,
    ...capped.rows,
    {
      case: "Already cached",
      ours: ms(elapsed),
      result: `${requests} request`,
      target: "1 request",
      met: requests === 1,
    },
    memoryRow("Peak memory, over all pulls above", Math.max(loopback.memory, tls.memory, capped.memory)),
    memoryRow("Peak memory at 5 GiB", huge),
  ]);
} finally {
  source.disconnect();
  await Promise.all([plain.stop(), secure.stop(), remove(work)]);
}
