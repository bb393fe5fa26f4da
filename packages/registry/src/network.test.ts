import { createHttpClient } from "@longshore/net";
import { createCertificate } from "@longshore/testing";
import { manualClock } from "@longshore/waiter";
import { beforeAll, describe, expect, test } from "vitest";
import { digestsOf, image, MiB, noise } from "../test/content.js";
import { fakeProxy } from "../test/fake-proxy.js";
import { basic, demand, fakeRegistry, redirect, type Reply, withHeaders } from "../test/fake-registry.js";
import { blobsIn, failure, hastyClock, setUp } from "../test/setup.js";
import type { RegistryClientOptions } from "./index.js";

const app = image([noise(MiB)]);

async function start(options?: RegistryClientOptions) {
  const registry = await fakeRegistry();
  return { registry, name: registry.put(app), ...setUp(options) };
}

describe("backing off", () => {
  async function after(replies: Reply[]) {
    const clock = hastyClock();
    const { registry, name, client, events } = await start({ clock, retry: { backoff: { jitter: 0 } } });
    registry.quirk(() => replies.shift());
    const outcome = await client.readBlob(name, app).then(
      () => "read",
      (error: unknown) => error,
    );
    return { outcome, pauses: clock.pauses, events };
  }
  const limited = (headers: object, body = "Too Many Requests") => ({
    status: 429,
    headers: { ...headers },
    body,
  });

  test("a burst of 429 and 5xx is retried with growing delays, each with an event", async () => {
    const { outcome, pauses, events } = await after([429, 500, 502, 503, 504].map((status) => ({ status })));
    expect({ outcome, pauses }).toEqual({ outcome: "read", pauses: [200, 400, 800, 1600, 3200] });
    expect(events.filter(({ type }) => type === "registry.retry")).toMatchObject(
      pauses.map((delay) => ({ delay })),
    );
  });

  test("Retry-After is honoured, in seconds or as a date on the server's clock", async () => {
    const dated = { date: "Mon, 01 Jan 2001 00:00:00 GMT", "retry-after": "Mon, 01 Jan 2001 00:00:20 GMT" };
    const replies = [limited({ "retry-after": "7" }), limited(dated), limited({ "retry-after": "soon" })];
    expect(await after(replies)).toMatchObject({ outcome: "read", pauses: [7000, 20_000, 800] });
  });

  test("a Retry-After of over a minute is left to the caller, in a typed error that quotes a plain body", async () => {
    const outcome = {
      code: "REGISTRY_RATE_LIMITED",
      retryable: true,
      message: expect.stringContaining("(Too Many Requests)"),
      details: { retryAfter: 3_600_000 },
    };
    expect(await after([limited({ "retry-after": "3600" })])).toMatchObject({ outcome, pauses: [] });
  });

  test.each([
    limited({ "ratelimit-remaining": "0;w=21600" }),
    limited({}, '{"errors":[{"code":"TOOMANYREQUESTS","message":"You have reached your pull rate limit."}]}'),
  ])("Docker Hub's exceeded quota fails at once", async (reply) => {
    expect(await after([reply])).toMatchObject({ outcome: { code: "REGISTRY_QUOTA_EXCEEDED" }, pauses: [] });
  });

  test("a request that is simply wrong is not repeated", async () => {
    expect(await after([{ status: 400 }])).toMatchObject({
      outcome: { code: "REGISTRY_BAD_RESPONSE" },
      pauses: [],
    });
  });
});

describe("ending a call", () => {
  const never =
    (then: () => unknown = () => undefined) =>
    () =>
      new Promise<never>(() => then());

  test("a server that never answers times out", async () => {
    const { registry, name, client } = await start({ stallTimeout: 100, retry: { attempts: 1 } });
    registry.quirk(never());
    expect(await failure(client.resolve(name))).toMatchObject({ code: "REGISTRY_STALLED", retryable: true });
  });

  test("timeout bounds the whole call", async () => {
    const clock = manualClock();
    const { registry, name, client } = await start({ clock });
    registry.quirk(never(() => clock.advance("1m")));
    expect(await failure(client.pull(name, { timeout: "1m" }))).toMatchObject({ code: "TIMEOUT" });
  });

  test("close cancels what is in flight, and the client stays usable", async () => {
    const { registry, name, client } = await start();
    const heal = registry.quirk(never(() => client.close()));
    expect(await failure(client.pull(name))).toMatchObject({ code: "ABORTED" });
    heal();
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test("a registry that is down is named", async () => {
    const { registry, name, client } = await start({ retry: { attempts: 1 } });
    await registry.stop();
    expect(await failure(client.resolve(name))).toMatchObject({
      code: "REGISTRY_UNREACHABLE",
      subject: registry.host,
    });
  });
});

test("a Warning header becomes one event, however often it is sent", async () => {
  const { registry, name, client, warnings } = await start();
  registry.quirk((_, usual) => withHeaders(usual, { warning: '299 - "This image is deprecated"' }));
  await client.pull(name);
  expect(warnings()).toEqual([`${registry.host} warns: This image is deprecated`]);
});

test("redirects end after ten", async () => {
  const { registry, name, client } = await start();
  registry.quirk(() => redirect("/again"));
  expect(await failure(client.resolve(name))).toMatchObject({
    code: "REGISTRY_LIMIT_EXCEEDED",
    details: { limit: "redirects" },
  });
  expect(registry.requests).toHaveLength(11);
});

test("a plain document is read with the login in its URL, which no error shows", async () => {
  const server = await fakeRegistry();
  server.quirk(() => ({ status: 200, body: "entries" }));
  server.quirk(demand(basic("me", "p@ss")));
  const http = createHttpClient({ env: {} });
  expect((await http.get(`http://me:p%40ss@${server.host}/index.yaml`)).body.toString()).toBe("entries");
  expect((await failure(http.get(`http://me:hunter2@${server.host}/index.yaml`))).message).not.toContain(
    "hunter2",
  );
  await http.close();
});

describe("TLS and proxies", () => {
  // Only the test's own proxy knows this name, and takes it to mean loopback.
  const NAME = "registry.test";
  let certificate: { cert: string; key: string };
  beforeAll(async () => {
    certificate = await createCertificate({ hosts: ["127.0.0.1", NAME] });
  });

  test("a client certificate is shown to the host that wants one", async () => {
    const registry = await fakeRegistry({ ...certificate, ca: certificate.cert, requestCert: true });
    const name = registry.put(app);
    const error = await failure(setUp({ ca: certificate.cert }).client.resolve(name));
    expect(error).toMatchObject({
      code: "REGISTRY_TLS_FAILED",
      message: expect.stringContaining("client certificate"),
    });
    const { client } = setUp({ hosts: { [registry.host]: { ca: certificate.cert, ...certificate } } });
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test("checking can be turned off for one host", async () => {
    const [one, other] = await Promise.all([fakeRegistry(certificate), fakeRegistry(certificate)]);
    const { client } = setUp({ hosts: { [one.host]: { insecureSkipTlsVerify: true } } });
    expect(await client.resolve(one.put(app))).toMatchObject({ digest: app.digest });
    expect(await failure(client.resolve(other.put(app)))).toMatchObject({ code: "REGISTRY_TLS_FAILED" });
  });

  test("HTTPS_PROXY tunnels a pull, and its login goes no further than the proxy", async () => {
    const [registry, proxy] = await Promise.all([fakeRegistry(certificate), fakeProxy(basic("me", "p@ss"))]);
    registry.put(app);
    const name = `${NAME}:${registry.port}/app:1`;
    const { client, layout } = setUp({
      ca: certificate.cert,
      env: { HTTPS_PROXY: `http://me:p%40ss@${proxy.host}` },
    });
    await client.pull(name, { to: layout });
    expect(blobsIn(layout)).toEqual(digestsOf(app));
    expect(registry.requests.filter(({ headers }) => headers["proxy-authorization"])).toEqual([]);

    const error = await failure(setUp({ proxy: `http://me:hunter2@${proxy.host}` }).client.resolve(name));
    expect(error).toMatchObject({
      code: "REGISTRY_PROXY_FAILED",
      message: expect.not.stringContaining("hunter2"),
    });
  });

  test("a host that NO_PROXY covers is reached directly", async () => {
    const proxy = await fakeProxy();
    const { name, client } = await start({ proxy: proxy.host, env: { NO_PROXY: "127.0.0.0/8" } });
    await client.resolve(name);
    expect(proxy.asked).toEqual([]);
  });

  test("beyond loopback, plain HTTP is used only by choice", async () => {
    const [registry, proxy] = await Promise.all([fakeRegistry(), fakeProxy()]);
    registry.put(app);
    const host = `${NAME}:${registry.port}`;
    const error = await failure(setUp({ proxy: proxy.host }).client.resolve(`${host}/app:1`));
    expect(error).toMatchObject({
      code: "REGISTRY_TLS_FAILED",
      message: expect.stringContaining(`hosts["${host}"].plainHttp`),
    });
    expect(registry.requests).toEqual([]);
    const { client } = setUp({ proxy: proxy.host, hosts: { [host]: { plainHttp: true } } });
    expect(await client.pull(`${host}/app:1`)).toMatchObject({ digest: app.digest });
  });

  test("a remote registry may keep its token service at its own origin, but not on this machine", async () => {
    const [registry, local, proxy] = await Promise.all([
      fakeRegistry(certificate),
      fakeRegistry(),
      fakeProxy(),
    ]);
    const host = `${NAME}:${registry.port}`;
    let realm = `${local.url}/token`;
    registry.put(app);
    registry.quirk((request, usual) =>
      request.url.pathname === "/token"
        ? { status: 200, body: '{"token":"t"}' }
        : demand("Bearer t", `Bearer realm="${realm}"`)(request, usual),
    );
    const { client } = setUp({ ca: certificate.cert, proxy: proxy.host });
    expect(await failure(client.resolve(`${host}/app:1`))).toMatchObject({ code: "REGISTRY_UNSAFE_URL" });
    expect(local.requests).toEqual([]);
    realm = `https://${host}/token`;
    expect(await client.resolve(`${host}/app:1`)).toMatchObject({ digest: app.digest });
  });
});
