import { PassThrough, Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { image, MiB, noise } from "../../test/content.js";
import { fakeRegistry, only } from "../../test/fake-registry.js";
import { failure, setUp } from "../../test/setup.js";

const large = noise(3 * MiB);

async function start() {
  const registry = await fakeRegistry();
  return { registry, name: registry.put(image([large])), ...setUp() };
}

test("a reader that keeps every chunk gets the whole tar, and then its end", async () => {
  const { client, name } = await start();
  const pipe = new PassThrough();
  const [tar] = await Promise.all([buffer(pipe), client.pull(name, { to: pipe })]);
  expect(tar.includes(large.bytes)).toBe(true);
});

test.each([
  ["-missing", "REGISTRY_NOT_FOUND"],
  [" is no name", "INVALID_IMAGE_NAME"],
])("a pull that fails (%s) fails the reader too, with the same error", async (suffix, code) => {
  const { client, name } = await start();
  const pipe = new PassThrough();
  const errors = await Promise.all([
    failure(buffer(pipe)),
    failure(client.pull(name + suffix, { to: pipe })),
  ]);
  expect(errors).toMatchObject([{ code }, { code }]);
});

test("a stream that fails during the download cancels it", async () => {
  const { client, registry, name } = await start();
  const pipe = new PassThrough();
  registry.quirk(only(large, () => new Promise(() => pipe.destroy(new Error("the host went away")))));
  const error = await failure(client.pull(name, { to: pipe }));
  expect(error).toMatchObject({
    code: "REGISTRY_STREAM_FAILED",
    message: expect.stringContaining("the host went away"),
  });
});

test("a stream that fails at its very end fails the pull", async () => {
  const { client, name } = await start();
  const to = new Writable({
    write: (_, __, done) => done(),
    final: (done) => done(new Error("exit status 1")),
  });
  expect(await failure(client.pull(name, { to }))).toMatchObject({ code: "REGISTRY_STREAM_FAILED" });
});

test.each(["write", "final"])("a stream that hangs in %s can be cancelled", async (step) => {
  const { client, name } = await start();
  const hang = vi.fn();
  const to = new Writable({ write: (_, __, done) => done(), [step]: hang });
  const controller = new AbortController();
  hang.mockImplementation(() => controller.abort());
  expect(await failure(client.pull(name, { to, signal: controller.signal }))).toMatchObject({
    code: "ABORTED",
  });
  expect(to.destroyed).toBe(true);
});

test("a tar that is cancelled before anyone listens fails its reader, and not the process", async () => {
  const { client, name } = await start();
  const controller = new AbortController();
  const { stream } = await client.streamTar(name, { signal: controller.signal });
  controller.abort();
  await new Promise((resolve) => stream.once("close", resolve));
  expect(await failure(buffer(stream))).toMatchObject({ code: "ABORTED" });
});
