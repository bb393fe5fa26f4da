import { secret } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { digestsOf, image, layer } from "../../test/content.js";
import {
  basic,
  demand,
  demandTokens,
  fakeRegistry,
  json,
  only,
  redirect,
  withHeaders,
} from "../../test/fake-registry.js";
import { blobsIn, failure, hastyClock, setUp } from "../../test/setup.js";
import type { RegistryClientOptions, RegistryCredentials } from "../index.js";

const first = layer("first");
const app = image([first, layer("second")]);
const login = { username: "AWS", password: "pass:word" };
const loginHeader = basic(login.username, login.password);

async function start(credentials?: RegistryCredentials, options?: RegistryClientOptions) {
  const registry = await fakeRegistry();
  const name = registry.put(app);
  return {
    registry,
    name,
    ...setUp({ credentials: credentials && { [registry.host]: credentials }, ...options }),
  };
}

describe("challenges", () => {
  test.each([
    ["ECR's", 'Basic realm="https://ecr.example/",service="ecr.amazonaws.com"'],
    ["Nexus's, in capitals", 'BASIC realm="Sonatype Nexus Repository Manager"'],
  ])("a basic challenge is answered: %s", async (_, challenge) => {
    const { registry, name, client } = await start(login);
    registry.quirk(demand(loginHeader, challenge));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
    expect(registry.requests.filter(({ headers }) => !headers.authorization)).toHaveLength(1);
  });

  test.each([
    [
      "no scope, as Artifactory's",
      'Bearer realm="R",service="s"',
      { service: ["s"], scope: ["repository:app:pull"] },
    ],
    [
      "only a realm, as Artifact Registry's",
      'Bearer realm="R"',
      { service: [], scope: ["repository:app:pull"] },
    ],
    [
      "Basic before it",
      'Basic realm="a, \\"b\\"", bearer Realm="R", service=s',
      { service: ["s"], scope: ["repository:app:pull"] },
    ],
    [
      "a scope of its own, which goes first",
      'Bearer realm="R",scope="repository:x/app:pull,push"',
      { service: [], scope: ["repository:x/app:pull,push", "repository:app:pull"] },
    ],
  ])("a bearer challenge may have %s", async (_, challenge, expected) => {
    const { registry, name, client } = await start();
    const { asked } = demandTokens(registry, {
      challenge: (realm) => challenge.replace('"R"', `"${realm}"`),
    });
    await client.resolve(name);
    const query = asked[0]?.url.searchParams;
    expect({ service: query?.getAll("service"), scope: query?.getAll("scope") }).toEqual(expected);
  });

  test.each([401, 403, 404])("a bare %i is answered with the challenge of /v2/", async (status) => {
    const { registry, name, client } = await start(login);
    demandTokens(registry, { admit: ({ headers }) => headers.authorization === loginHeader });
    registry.quirk(({ kind }, usual) => (kind && usual.status === 401 ? { status } : undefined));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test("a registry that asks for nothing is sent nothing", async () => {
    const { registry, name, client } = await start(login);
    await client.pull(name);
    await failure(client.pull(`${name}-missing`));
    expect(registry.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test("a bearer token of the caller's is sent as it is", async () => {
    const { registry, name, client } = await start({ token: secret("ready-made") });
    registry.quirk(demand("Bearer ready-made", `Bearer realm="${registry.url}/token"`));
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });
});

describe("tokens", () => {
  test("may come as access_token", async () => {
    const { registry, name, client } = await start();
    demandTokens(registry, { answer: (token) => ({ token: "", access_token: token }) });
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });

  test("an answer with none is refused", async () => {
    const { registry, name, client } = await start();
    demandTokens(registry, { answer: () => ({ token: "line\nbreak" }) });
    expect(await failure(client.resolve(name))).toMatchObject({ code: "REGISTRY_BAD_RESPONSE" });
  });

  test("one serves fifty calls at once, and so does its renewal", async () => {
    const { registry, name, client } = await start(login);
    const { asked, revoke } = demandTokens(registry);
    const fifty = () => Promise.all(Array.from({ length: 50 }, () => client.resolve(name)));
    await fifty();
    expect(asked).toHaveLength(1);
    revoke();
    await fifty();
    expect(asked).toHaveLength(2);
  });

  test.each([
    ["says 300 s, as Docker Hub's", 300, 300],
    ["says nothing, as Quay's", undefined, 60],
  ])("one that %s is renewed before it expires", async (_, stated, lifetime) => {
    const clock = hastyClock();
    const { registry, name, client } = await start(undefined, { clock });
    const { asked } = demandTokens(registry, { answer: (token) => ({ token, expires_in: stated }) });
    await client.resolve(name);
    clock.skip(lifetime * 800);
    await client.resolve(name);
    expect(asked).toHaveLength(1);
    clock.skip(lifetime * 150);
    await client.resolve(name);
    expect(registry.requests.slice(-2).map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      "Bearer token-2",
    ]);
  });

  test("one that is revoked in the middle of a layer is renewed, and the layer resumed", async () => {
    const { registry, name, client, layout } = await start(login, { concurrency: 1 });
    const { asked, revoke } = demandTokens(registry);
    registry.quirk(only(first, (_, usual) => (revoke(), { ...usual, stop: { after: 20, how: "cut" } }), 1));
    await client.pull(name, { to: layout });
    expect(asked).toHaveLength(2);
    expect(registry.requestsFor(first).at(-1)?.headers.range).toBe(`bytes=20-${first.size - 1}`);
    expect(blobsIn(layout)).toEqual(digestsOf(app));
  });

  test("a token service that is briefly down is tried again", async () => {
    const { registry, name, client } = await start();
    const { asked } = demandTokens(registry);
    registry.quirk(({ url }) =>
      url.pathname === "/token" && asked.length < 3 ? { status: 503 } : undefined,
    );
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });

  test("a refresh token is posted, as ACR wants", async () => {
    const { registry, name, client } = await start({ refreshToken: "re+fresh" });
    const { asked } = demandTokens(registry, { admit: ({ method }) => method === "POST" });
    await client.resolve(name);
    expect(Object.fromEntries(new URLSearchParams(asked[0]?.body))).toEqual({
      grant_type: "refresh_token",
      refresh_token: "re+fresh",
      client_id: "longshore",
      service: "fake",
      scope: "repository:app:pull",
    });
  });

  test.each([400, 401, 404, 405])("a POST that gets %i is retried as a GET", async (status) => {
    const { registry, name, client } = await start({ refreshToken: "refresh" });
    demandTokens(registry, { admit: ({ headers }) => headers.authorization === basic("<token>", "refresh") });
    registry.quirk(({ method }) => (method === "POST" ? { status } : undefined));
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });

  test("the token service may be on another origin, as Docker Hub's is", async () => {
    const { registry, name, client } = await start(login);
    const service = await fakeRegistry();
    service.quirk(({ headers }) =>
      headers.authorization === loginHeader ? json({ token: "far" }) : { status: 401 },
    );
    registry.quirk(demand("Bearer far", `Bearer realm="${service.url}/token"`));
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });
});

describe("refusals", () => {
  test("Artifactory's 403 for a missing tag says so, and fails no concurrent call", async () => {
    const { registry, name, client } = await start(login);
    const { asked } = demandTokens(registry);
    registry.quirk(({ kind, headers }, usual) => {
      const anonymous = asked.some(
        (request, at) => !request.headers.authorization && headers.authorization === `Bearer token-${at + 1}`,
      );
      if (kind && anonymous) return { status: 401 };
      return usual.status === 404 ? { status: 403 } : undefined;
    });
    const calls = Array.from({ length: 10 }, () =>
      Promise.all([failure(client.pull(`${name}-missing`)), client.pull(name)]),
    );
    for (const [error] of await Promise.all(calls)) {
      expect(error).toMatchObject({
        code: "REGISTRY_DENIED",
        message: expect.stringContaining("or it does not exist"),
      });
    }
  });

  test("a source that fails or gives invalid credentials is reported, and the next is asked", async () => {
    const { registry, name, client } = await start(undefined, {
      dockerConfig: false,
      credentials: [
        { name: "the vault", get: () => Promise.reject(new Error("sealed")) },
        { name: "a typo", get: () => ({ user: "a", password: "b" }) as never },
      ],
    });
    registry.quirk(demand(loginHeader));
    expect((await failure(client.resolve(name))).details).toMatchObject({
      tried: [
        { source: "the vault", outcome: "failed: sealed" },
        { source: "a typo", outcome: expect.stringContaining("{ username, password }") },
        { source: "anonymous access", outcome: "refused" },
      ],
    });
  });

  test("a password that has been rotated is asked for anew", async () => {
    let password = "old";
    const { registry, name, client } = await start(undefined, {
      credentials: [{ name: "vault", get: () => ({ username: "u", password }) }],
    });
    registry.quirk((...args) => demand(basic("u", password))(...args));
    await client.resolve(name);
    password = "new";
    expect(await client.resolve(name)).toMatchObject({ digest: app.digest });
  });

  test("a server that repeats a password does not get it into an error or an event", async () => {
    const { registry, name, client, events } = await start(login);
    registry.quirk(({ headers }) => ({
      status: 500,
      body: `bad ${headers.authorization} for ${login.password}`,
    }));
    registry.quirk(demand(loginHeader));
    const shown = (await failure(client.tags(name))).message + JSON.stringify(events);
    expect(shown).toContain("bad Basic [secret] for [secret]");
    expect(shown).not.toContain(login.password);
  });
});

describe("redirects", () => {
  test("credentials stay behind when a blob is at a signed URL, whose signature no error shows", async () => {
    const { registry, name, client, layout } = await start(login);
    const storage = await fakeRegistry();
    storage.put(app);
    const signature = "f".repeat(40);
    registry.quirk(({ kind, url }) =>
      kind === "blobs" ? redirect(`${storage.url}${url.pathname}?sig=${signature}`) : undefined,
    );
    registry.quirk(demand(loginHeader));
    const heal = storage.quirk(({ url }) => ({ status: 400, body: `Bad request: ${url.search}` }));
    expect((await failure(client.pull(name))).message).not.toContain(signature);
    heal();
    await client.pull(name, { to: layout });
    expect(blobsIn(layout)).toEqual(digestsOf(app));
    expect(storage.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test("credentials follow within the origin", async () => {
    const { registry, name, client } = await start(login);
    registry.quirk(({ url }) =>
      url.pathname.includes("/app/") ? redirect(url.pathname.replace("app", "moved")) : undefined,
    );
    registry.quirk(demand(loginHeader));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
  });

  test("a redirect target's challenge is answered anonymously", async () => {
    const { registry, name, client } = await start(login);
    const other = await fakeRegistry();
    other.put(app);
    const { asked } = demandTokens(other);
    registry.quirk(({ url }) => redirect(other.url + url.pathname));
    registry.quirk(demand(loginHeader));
    expect(await client.pull(name)).toMatchObject({ digest: app.digest });
    expect(new Set(asked.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
  });

  test("a refresh token is not posted on to another origin", async () => {
    const { registry, name, client } = await start({ refreshToken: "refresh" });
    const other = await fakeRegistry();
    demandTokens(registry);
    registry.quirk(({ method }, usual) =>
      method === "POST" ? withHeaders({ ...usual, status: 307 }, { location: other.url }) : undefined,
    );
    expect(await failure(client.resolve(name))).toMatchObject({ code: "REGISTRY_UNSAFE_URL" });
    expect(other.requests).toEqual([]);
  });
});
