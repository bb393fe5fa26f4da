import { expect, onTestFinished, test } from "vitest";
import { descriptor, image, index, layer } from "../../test/content.js";
import { fakeRegistry, json, type Quirk } from "../../test/fake-registry.js";
import { failure, setUp } from "../../test/setup.js";
import { limits } from "../limits.js";

const next = (target: string) => ({ link: `<${target}>; rel="next"` });

async function tagsWith(quirk: Quirk) {
  const registry = await fakeRegistry();
  registry.quirk(quirk);
  return setUp().client.tags(`${registry.host}/app`);
}

test.each([
  ["relative, as Quay's", (_: URL, page: number) => next(`/v2/app/tags/list?next_page=${page}%2B%3D`)],
  [
    "absolute, as ECR's",
    (url: URL, page: number) => next(`${url.origin}/v2/app/tags/list?next_page=${page}%2B%3D`),
  ],
  ["without rel", (_: URL, page: number) => ({ link: `<?next_page=${page}%2B%3D>` })],
  ["without brackets", (_: URL, page: number) => ({ link: `?next_page=${page}%2B%3D; rel="next"` })],
  [
    "among others",
    (_: URL, page: number) => ({ link: `<?first>; rel="prev", <?next_page=${page}%2B%3D>; rel=next` }),
  ],
])("links that are %s are followed as given, past short and empty pages", async (_, link) => {
  const pages = [["z", "b"], [], ["a"]];
  const tags = tagsWith(({ url }) => {
    const page = url.search === "" ? 0 : Number(/^\?next_page=(\d)%2B%3D$/.exec(url.search)?.[1]);
    if (!pages[page]) return { status: 405 };
    return json(
      { tags: pages[page] },
      { "content-type": "text/plain", ...(page < 2 && link(url, page + 1)) },
    );
  });
  expect(await tags).toEqual(["z", "b", "a"]);
});

test("Nexus's null and Artifactory's digests are not tags, and null is an empty list", async () => {
  expect(await tagsWith(() => json({ tags: [null, "1.0", `sha256:${"a".repeat(64)}`] }))).toEqual(["1.0"]);
  expect(await tagsWith(() => json({ tags: null }))).toEqual([]);
});

test("a page that fails is tried again, and not the whole listing", async () => {
  const replies = [json({ tags: ["a"] }, next("?2")), { status: 503 }, json({ tags: ["b"] })];
  expect(await tagsWith(() => replies.shift())).toEqual(["a", "b"]);
});

test("pages that link in a loop are refused", async () => {
  expect((await failure(tagsWith(() => json({ tags: ["a"] }, next("?again"))))).message).toContain(
    "in a loop",
  );
});

test("a next page at another origin is asked of the registry itself, as skopeo does", async () => {
  const other = await fakeRegistry();
  const link = next(`${other.url}/v2/app/tags/list?2`);
  const tags = await tagsWith(({ url }) =>
    url.search ? json({ tags: ["b"] }) : json({ tags: ["a"] }, link),
  );
  expect([tags, other.requests]).toEqual([["a", "b"], []]);
});

test("pages without end are refused at the limit", async () => {
  const { pages } = limits;
  onTestFinished(() => void Object.assign(limits, { pages }));
  limits.pages = 20;
  let served = 0;
  const error = await failure(tagsWith(() => json({ tags: [] }, next(`?${++served}`))));
  expect(error).toMatchObject({ code: "REGISTRY_LIMIT_EXCEEDED", details: { limit: "pages" } });
  expect(served).toBe(20);
});

const fullPage = Array.from({ length: 1000 }, (_, number) => `v${number}`);

test.each([
  ["ignores", () => json({ tags: fullPage })],
  ["refuses", () => ({ status: 405 })],
])("exactly one full page is the whole list of a registry that %s `last`", async (_, answer) => {
  const queries: string[] = [];
  const tags = await tagsWith(({ url }) =>
    queries.push(url.search) === 1 ? json({ tags: fullPage }) : answer(),
  );
  expect([tags, queries]).toEqual([fullPage, ["", "?last=v999"]]);
});

test("a registry that sends links is given no cursor of ours", async () => {
  const queries: string[] = [];
  await tagsWith(({ url }) => json({ tags: fullPage }, queries.push(url.search) === 1 ? next("?2") : {}));
  expect(queries).toEqual(["", "?2"]);
});

const app = image([]);
const referrer = (artifactType: string) => ({ ...image([layer(artifactType)]), extra: { artifactType } });
const [signature, sbom] = [referrer("signature"), referrer("sbom")];

test("referrers are read through every page, and filtered though the registry ignores the filter", async () => {
  const registry = await fakeRegistry();
  registry.quirk(({ kind, url }) => {
    if (kind !== "referrers") return undefined;
    return url.search === "?2"
      ? json({ manifests: [descriptor(sbom)] })
      : json({ manifests: [descriptor(signature)] }, next("?2"));
  });
  const { client } = setUp();
  expect(await client.referrers(registry.put(app))).toEqual([signature, sbom].map(descriptor));
  expect(await client.referrers(registry.put(app), { artifactType: "sbom" })).toEqual([descriptor(sbom)]);
});

test("without the referrers API, the fallback tag is read", async () => {
  const registry = await fakeRegistry();
  registry.quirk(({ kind }) => (kind === "referrers" ? { status: 404 } : undefined));
  registry.put(index([sbom]), app.digest.replace(":", "-"));
  expect(await setUp().client.referrers(registry.put(app))).toEqual([descriptor(sbom)]);
});

test("a fallback tag that holds no valid index means that there are no referrers", async () => {
  const registry = await fakeRegistry();
  const name = registry.put(app);
  registry.quirk(({ kind, url }) => {
    if (kind === "referrers") return { status: 404 };
    return url.pathname.endsWith(app.digest.replace(":", "-")) ? json({ manifests: "none" }) : undefined;
  });
  expect(await setUp().client.referrers(name)).toEqual([]);
});

const multi = index([app]);

test.each([
  ["a web page", { status: 200, body: "<html>" }],
  ["an empty object", json({})],
  ["the subject itself", { status: 200, headers: { "content-type": multi.mediaType }, body: multi.bytes }],
  ["501", { status: 501 }],
])("a referrers API that answers with %s counts as absent", async (_, reply) => {
  const registry = await fakeRegistry();
  registry.quirk(({ kind }) => (kind === "referrers" ? reply : undefined));
  registry.put(index([sbom]), multi.digest.replace(":", "-"));
  expect(await setUp().client.referrers(registry.put(multi))).toEqual([descriptor(sbom)]);
});

test("an index that GitLab serves under its own fallback tag has no referrers", async () => {
  const registry = await fakeRegistry();
  registry.quirk(({ kind }) => (kind === "referrers" ? { status: 404 } : undefined));
  registry.put(multi, multi.digest.replace(":", "-"));
  expect(await setUp().client.referrers(registry.put(multi))).toEqual([]);
});
