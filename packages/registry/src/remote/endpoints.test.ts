import { parseImageName } from "@longshore/core";
import { createHttpClient } from "@longshore/net";
import { describe, expect, test } from "vitest";
import { digestsOf, image, layer } from "../../test/content.js";
import { basic, demand, fakeRegistry, only } from "../../test/fake-registry.js";
import { blobsIn, failure, setUp } from "../../test/setup.js";
import type { HostOptions, RegistryClientOptions } from "../index.js";
import { createEndpoints } from "./endpoints.js";

const first = layer("first");
const app = image([first]);

test.each([
  ["nginx", {}, "https://registry-1.docker.io/v2/library/nginx/tags/list"],
  ["q.test/app", {}, "https://q.test/v2/app/tags/list"],
  ["q.test/app", { "q.test": { plainHttp: true } }, "http://q.test/v2/app/tags/list"],
  ["[::1]:5000/app", {}, "https://[::1]:5000/v2/app/tags/list"],
  [
    "nginx",
    { "index.docker.io": { mirrors: ["m.test/v2/hub/"] } },
    "https://m.test/v2/hub/library/nginx/tags/list?ns=docker.io",
  ],
])("%s with %j would be asked for at %s", async (name, hosts, url) => {
  const http = { ...createHttpClient(), send: (request: { url: URL }) => Promise.reject(request.url.href) };
  const [endpoint] = createEndpoints(http, { hosts }, [])(parseImageName(name), undefined);
  await expect(
    endpoint?.send({ path: "tags/list", subject: name }, { signal: undefined, emit: () => undefined }),
  ).rejects.toBe(url);
});

describe("a mirror", () => {
  async function start(host?: HostOptions, options?: (origin: string) => RegistryClientOptions) {
    const [origin, mirror] = await Promise.all([fakeRegistry(), fakeRegistry()]);
    const hosts = { [origin.host]: { mirrors: [mirror.url], ...host } };
    return { origin, mirror, name: origin.put(app), ...setUp({ hosts, ...options?.(origin.host) }) };
  }

  test("that has everything is used instead of the registry, and the image keeps its name", async () => {
    const { origin, mirror, name, client } = await start();
    mirror.put(app);
    expect(await client.pull(name)).toMatchObject({ pinned: `${origin.host}/app@${app.digest}` });
    expect(origin.requests).toEqual([]);
  });

  test("that lacks the image is skipped without a warning", async () => {
    const { name, client, warnings } = await start();
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
    expect(warnings()).toEqual([]);
  });

  test("that is failing costs one request and a warning", async () => {
    const { mirror, name, client, warnings } = await start();
    mirror.quirk(() => ({ status: 503 }));
    await client.pull(name);
    expect(mirror.requests).toHaveLength(1);
    expect(warnings()).toEqual([expect.stringContaining(`The mirror ${mirror.host} failed`)]);
  });

  test("that sends wrong bytes falls back to the registry", async () => {
    const { mirror, name, client, layout } = await start();
    mirror.put(app);
    mirror.quirk(only(first, () => ({ status: 200, body: Buffer.alloc(first.size) })));
    await client.pull(name, { to: layout });
    expect(blobsIn(layout)).toEqual(digestsOf(app));
  });

  test("that lags does not decide a tag, if told not to", async () => {
    const { mirror, name, client } = await start({ tagsFromMirrors: false });
    mirror.put(image([first, layer("old")]));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
    expect(mirror.requestsFor(first)).toHaveLength(1);
  });

  test("never gets the registry's login, and an error reports both failures", async () => {
    const { origin, mirror, name, client } = await start({}, (host) => ({
      credentials: { [host]: { username: "u", password: "p" } },
    }));
    mirror.quirk(demand(basic("u", "p")));
    origin.quirk(() => ({ status: 404 }));
    const error = await failure(client.resolve(name));
    expect(error).toMatchObject({
      code: "REGISTRY_NOT_FOUND",
      message: expect.stringContaining(`The mirror ${mirror.host} failed too`),
    });
    expect(mirror.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });
});
