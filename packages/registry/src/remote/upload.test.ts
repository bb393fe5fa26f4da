import { expect, test } from "vitest";
import { flatten, image, imageFor, index, MiB, noise } from "../../test/content.js";
import { fakeRegistry, only } from "../../test/fake-registry.js";
import { fakeUploads, type Interceptor } from "../../test/fake-uploads.js";
import { failure, setUp } from "../../test/setup.js";

const large = noise(5 * MiB);
const app = image([large]);

async function start(intercept?: Interceptor, content = app) {
  const [source, target] = await Promise.all([fakeRegistry(), fakeUploads(intercept)]);
  const { client, events } = setUp({ retry: { attempts: 3, backoff: { initial: 1, max: 2 } } });
  const from = source.put(content);
  const arrived = () =>
    flatten(content).every(({ digest, bytes }) => target.stored.get(digest)?.equals(bytes));
  return { source, target, events, arrived, client, copy: () => client.copy(from, target.name) };
}

const answer =
  (method: string, status: number, times = Infinity): Interceptor =>
  (request, response) =>
    request.method === method && times-- > 0 && response.writeHead(status).end();

test("an upload resumes where it was cut, however often, as long as it gets further", async () => {
  const { target, copy, arrived, events } = await start();
  target.cuts.push(...Array(5).fill(MiB / 2));
  expect((await copy()).blobs).toEqual({ uploaded: 2, mounted: 0, existing: 0 });
  expect([arrived(), target.sessions.length, target.cuts]).toEqual([true, 2, []]);
  expect(events).toContainEqual(expect.objectContaining({ digest: large.digest, state: "uploaded" }));
});

test.each([
  ["is cut again and again", { how: "cut", ranges: true }],
  ["is cut, and ignores ranges", { how: "cut", ranges: false }],
] as const)("the upload goes on while the download %s", async (_, { how, ranges }) => {
  const { source, target, copy, arrived } = await start();
  if (!ranges) source.quirk(only(large, () => ({ status: 200, body: large.bytes })));
  source.quirk(only(large, (_, usual) => ({ ...usual, stop: { after: MiB, how } }), ranges ? 4 : 1));
  await copy();
  expect([arrived(), target.requests.filter((line) => line === "PATCH uploads").length]).toEqual([true, 1]);
});

test.each([
  ["takes no PATCH", answer("PATCH", 405)],
  ["forgets an upload", answer("PATCH", 404, 1)],
  ["fails a commit once", answer("PUT", 503, 1)],
  ["refuses HEAD for what it lacks", answer("HEAD", 403)],
])("a copy reaches a registry that %s", async (_, intercept) => {
  const { copy, arrived } = await start(intercept);
  await copy();
  expect(arrived()).toBe(true);
});

test("a manifest is sent again if Distribution could not read the link to a blob that another push is writing", async () => {
  const errors = ["DIGEST_INVALID", "MANIFEST_BLOB_UNKNOWN"].map((code) => ({ code }));
  let refusals = 2;
  const { copy, arrived } = await start(
    ({ method, url = "" }, response) =>
      method === "PUT" &&
      url.includes("/manifests/") &&
      refusals-- > 0 &&
      response.writeHead(400).end(JSON.stringify({ errors })),
  );
  await copy();
  expect(arrived()).toBe(true);
});

test("a token that expires before a layer is sent is renewed", async () => {
  let [issued, oldest] = [0, 1];
  const scopes = new Set<string>();
  const { copy, arrived } = await start(({ url = "", method, headers }, response) => {
    if (url.startsWith("/token")) {
      scopes.add(decodeURIComponent(url));
      return response.end(JSON.stringify({ token: `t${++issued}` }));
    }
    if (method === "PATCH" && oldest === 1) oldest = issued + 1;
    if (Number(headers.authorization?.slice("Bearer t".length)) >= oldest) return false;
    return response
      .writeHead(401, { "www-authenticate": `Bearer realm="http://${headers.host}/token"` })
      .end();
  });
  await copy();
  expect([arrived(), oldest > 1, [...scopes]]).toEqual([
    true,
    true,
    ["/token?scope=repository:app:pull,push"],
  ]);
});

test("a mount that is answered with an error becomes an upload", async () => {
  const { target, client, copy } = await start((request, response) => {
    if (request.url?.includes("/other/") && request.method === "HEAD") return response.writeHead(404).end();
    if (request.url?.includes("/other/manifests") && request.method === "GET")
      return response.writeHead(404).end();
    return request.url?.includes("mount=") && response.writeHead(400).end();
  });
  await copy();
  expect((await client.copy(target.name, `${target.host}/other`)).blobs).toMatchObject({ uploaded: 2 });
});

test("corrupt bytes are never committed, and a later pass with the right ones succeeds", async () => {
  const { source, target, copy, arrived } = await start();
  source.quirk(only(large, (_, usual) => ({ ...usual, body: noise(large.size, 1).bytes }), 4));
  expect(await failure(copy())).toMatchObject({ code: "REGISTRY_DIGEST_MISMATCH" });
  expect([target.stored.has(large.digest), target.stored.has("1")]).toEqual([false, false]);
  await copy();
  expect(arrived()).toBe(true);
});

test("a blob that the source lacks is reported as the source's, and the tag stays", async () => {
  const { source, target, copy } = await start();
  source.quirk(only(large, () => ({ status: 404 })));
  expect(await failure(copy())).toMatchObject({
    code: "REGISTRY_NOT_FOUND",
    subject: `${source.host}/app@${large.digest}`,
  });
  expect([source.requestsFor(large).length, target.stored.has("1")]).toEqual([1, false]);
});

test.each([
  [413, "limit on a request's size"],
  [405, "is writable"],
])("a push that gets %i says what to change", async (status, advice) => {
  const { copy } = await start(answer("PUT", status));
  expect(await failure(copy())).toMatchObject({
    code: "REGISTRY_PUSH_REFUSED",
    message: expect.stringContaining(advice),
  });
});

test("every manifest is written after its parts, and the tag last", async () => {
  const content = index([index([imageFor("linux/arm64")]), imageFor("linux/amd64")]);
  const premature: string[] = [];
  const { target, copy, arrived } = await start(({ method, url = "" }) => {
    const manifest = flatten(content).find(({ digest }) => url.endsWith(`manifests/${digest}`));
    const { parts = [] } = (url.endsWith("manifests/1") ? content : manifest) ?? {};
    if (method === "PUT" && parts.some(({ digest }) => !target.stored.has(digest))) premature.push(url);
  }, content);
  await copy();
  expect([arrived(), premature, [...target.stored.keys()].slice(-2)]).toEqual([
    true,
    [],
    ["1", content.digest],
  ]);
});
