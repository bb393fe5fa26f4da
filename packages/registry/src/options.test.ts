import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { fakeRegistry } from "../test/fake-registry.js";
import { failure, setUp } from "../test/setup.js";
import { createRegistryClient } from "./index.js";

test.each([
  [{ concurency: 4 }, "did you mean concurrency?"],
  [{ ca: "./ca.pem" }, "not a file name"],
  [{ cache: { maxSize: "10GiB" } }, "cache.maxSize: expected a number of bytes"],
  [{ credentials: { username: "me", password: "hunter2" } }, "expected credentials by registry"],
  [{ credentials: { "q.test": { username: "me", password: undefined } } }, "{ username, password }"],
  [{ hosts: { "https://q.test": {} } }, "with no scheme or path"],
  [{ hosts: { "q.test": { mirrors: ["https://me:hunter2@m.test"] } } }, "without credentials"],
  [{ hosts: { "q.test": { cert: "-----BEGIN CERTIFICATE-----" } } }, "cert and key must be given together"],
])("a client with %j is refused", (options, message) => {
  expect(() => createRegistryClient(options as never)).toThrow(message);
  expect(() => createRegistryClient(options as never)).not.toThrow("hunter2");
});

test.each([
  ["a directory under another name", { dest: "./out" }, "dest: unknown option"],
  ["half a platform", { platform: "arm64" }, "such as linux/amd64"],
  ["no platform", { platform: [] }, "platform: is empty"],
  ["a compressed tar", { to: "app.tar.gz" }, "not compressed"],
  ["a format for nothing", { format: "tar" }, 'the option "format" needs the option "to"'],
  [
    "a layout in a stream",
    { to: new PassThrough().on("error", () => undefined), format: "layout" },
    "can only take a tar",
  ],
])("a pull with %s is refused before any request", async (_, options, message) => {
  const registry = await fakeRegistry();
  const error = await failure(setUp().client.pull(`${registry.host}/app`, options as never));
  expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining(message) });
  expect(registry.requests).toEqual([]);
});

test("a digest of the caller's never becomes a path or a URL unchecked", async () => {
  const registry = await fakeRegistry();
  const { client } = setUp();
  for (const read of [client.readBlob, client.streamBlob]) {
    expect(await failure(read(`${registry.host}/app`, "sha256:../../escape"))).toMatchObject({
      code: "REGISTRY_UNSUPPORTED",
    });
  }
  expect(registry.requests).toEqual([]);
});
