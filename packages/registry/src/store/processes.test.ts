import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { digestsOf, image, MiB, noise } from "../../test/content.js";
import { fakeRegistry, only } from "../../test/fake-registry.js";
import { blobsIn, setUp } from "../../test/setup.js";

const large = noise(12 * MiB);
const app = image([large, noise(MiB, 1), noise(1000, 2)]);

async function start() {
  const registry = await fakeRegistry();
  return { registry, name: registry.put(app), ...setUp() };
}

function pullElsewhere(request: { name: string; to: string; cache: string }, wrapper: string[] = []) {
  const [program = "", ...args] = [
    ...wrapper,
    process.execPath,
    join(import.meta.dirname, "../../test/pull-process.js"),
    JSON.stringify(request),
  ];
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
  const kill = () => void child.kill("SIGKILL");
  onTestFinished(kill);
  const closed = new Promise((resolve) => child.once("close", resolve));
  return { kill, outcome: text(child.stdout).then((printed) => closed.then(() => printed.trim())) };
}

test("processes that share a cache and a layout fetch each layer once, and exit by themselves", async () => {
  const { registry, name, cache, layout } = await start();
  const heads = () => registry.requests.filter(({ method }) => method === "HEAD").length;
  registry.quirk(() => vi.waitUntil(() => heads() >= 3, 50_000).then(() => undefined));
  const outcomes = [1, 2, 3].map(() => pullElsewhere({ name, cache, to: layout }).outcome);
  expect(await Promise.all(outcomes)).toEqual(["pulled", "pulled", "pulled"]);
  expect(app.parts.map((part) => registry.requestsFor(part).length)).toEqual([1, 1, 1, 1]);
  expect(blobsIn(layout)).toEqual(digestsOf(app));
});

test("after kill -9 in the middle of a layer, the next run goes on from there at once", async () => {
  const { registry, name, client, cache, layout, events } = await start();
  registry.quirk(only(large, (_, usual) => ({ ...usual, stop: { after: 10 * MiB, how: "stall" } }), 1));
  const doomed = pullElsewhere({ name, cache, to: layout });
  const folder = join(cache, "partial", large.digest.replace(":", "-"));
  await vi.waitUntil(
    () => existsSync(folder) && readdirSync(folder).some((file) => !file.endsWith(".0")),
    50_000,
  );
  doomed.kill();
  await doomed.outcome;
  expect(blobsIn(cache)).not.toContain(large.digest);

  await client.pull(name, { to: layout });
  expect(registry.requestsFor(large)[1]?.headers.range).toMatch(/^bytes=\d{7,}-/);
  expect(events).not.toContainEqual(expect.objectContaining({ state: "waiting" }));
  expect(blobsIn(layout)).toEqual(digestsOf(app));
});

test("after kill -9 at one request after another, no bad blob has a name and the next run completes", async () => {
  const { registry, name, client, cache, layout } = await start();
  for (const fatal of [3, 5, 3]) {
    const doomed = pullElsewhere({ name, cache, to: layout });
    let count = 0;
    const spare = registry.quirk(() => void (++count === fatal && setImmediate(doomed.kill)));
    await doomed.outcome;
    spare();
    expect(digestsOf(app)).toEqual(expect.arrayContaining([...blobsIn(cache), ...blobsIn(layout)]));
  }
  await client.pull(name, { to: layout });
  expect(blobsIn(layout)).toEqual(digestsOf(app));
});

test("a disk that fills up under the cache, or under a tar, leaves no bad file, and the next run completes", async () => {
  const { name, client, cache, home } = await start();
  const request = { name, cache, to: join(home, "app.tar") };
  // A limit on the size of files fails a write just as a full disk does, and needs no privilege.
  const cramped = ["sh", "-c", 'ulimit -f 4096 && exec "$@"', "sh"];
  expect(await pullElsewhere(request, cramped).outcome).toBe("REGISTRY_DISK_FULL");
  expect(blobsIn(cache)).not.toContain(large.digest);

  await client.pull(name);
  expect(blobsIn(cache)).toEqual(digestsOf(app));
  expect(await pullElsewhere(request, cramped).outcome).toBe("REGISTRY_DISK_FULL");
  expect(readdirSync(home)).toEqual(["cache"]);
  await client.pull(name, { to: request.to });
  expect(readdirSync(home).sort()).toEqual(["app.tar", "cache"]);
});
