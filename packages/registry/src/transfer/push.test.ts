import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { startRegistry, type TestRegistry } from "@longshore/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { noDistribution } from "../../../../test/distribution.js";
import {
  artifact,
  blob,
  descriptor,
  image,
  imageFor,
  index,
  layer,
  MiB,
  noise,
  push,
  types,
} from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { failure, pathIn, setUp, tool } from "../../test/setup.js";

const [own, s390x] = [image([layer("own")]), imageFor("linux/s390x")];
const both = index([own, s390x]);
const attach = (subject: typeof own, artifactType: string) =>
  artifact(blob("{}", "application/vnd.oci.empty.v1+json"), [blob(artifactType)], {
    artifactType,
    subject: descriptor({ ...subject, extra: {} }),
  });

describe.skipIf(noDistribution)("with real registries", () => {
  let open: TestRegistry;
  let guarded: TestRegistry;
  beforeAll(async () => {
    [open, guarded] = await Promise.all([startRegistry(), startRegistry({ auth: "token", tls: true })]);
  });
  afterAll(() => Promise.all([open.stop(), guarded.stop()]));

  const start = () => setUp({ ca: guarded.ca, env: guarded.env });
  /** Crane fetches and checks every blob. */
  async function validDigest(name: string): Promise<string> {
    await tool("crane", ["validate", "--remote", name], guarded.env);
    return tool("crane", ["digest", name], guarded.env);
  }

  test("an index is copied whole, then skipped, and mounted into another repository", async () => {
    const { client } = start();
    const from = await push(open, "copied:1", both);
    expect(await client.copy(from, `${guarded.host}/copied`)).toMatchObject({
      name: `${guarded.host}/copied:1`,
      pinned: `${guarded.host}/copied@${both.digest}`,
      blobs: { uploaded: 4, mounted: 0, existing: 0 },
    });
    expect((await client.copy(from, `${guarded.host}/copied:2`)).blobs).toEqual({
      uploaded: 0,
      mounted: 0,
      existing: 4,
    });
    const promoted = await client.copy(`${guarded.host}/copied:2`, `${guarded.host}/prod:2`);
    expect(promoted.blobs).toEqual({ uploaded: 0, mounted: 4, existing: 0 });
    expect(await validDigest(promoted.name)).toBe(both.digest);
  });

  test("one platform is copied alone, and a target's digest must be the image's", async () => {
    const { client } = start();
    const from = await push(open, "platforms:1", both);
    const { name } = await client.copy(from, `${open.host}/one:1`, { platform: "linux/s390x" });
    expect(await validDigest(name)).toBe(s390x.digest);
    expect((await failure(client.copy(from, `${open.host}/one@${own.digest}`))).code).toBe("INVALID_INPUT");
  });

  test("Docker's media types, a chart and an empty layer keep their digests", async () => {
    const { client } = start();
    const source = await fakeRegistry();
    const chart = artifact(blob("{}", "application/vnd.cncf.helm.config.v1+json"), [noise(100), blob("")]);
    for (const content of [chart, index([image([layer("docker")], { docker: true })], types.dockerList)]) {
      const { name } = await client.copy(source.put(content), `${open.host}/kinds:1`);
      expect(await tool("crane", ["digest", name])).toBe(content.digest);
    }
  });

  test("referrers are copied by choice, also those of a platform and of a referrer, and oras finds them", async () => {
    const { client } = start();
    const source = await fakeRegistry();
    const sbom = attach(own, "application/spdx+json");
    const pairs = [
      [both, attach(both, "test/signature")],
      [own, sbom],
      [sbom, attach(sbom, "test/signature")],
    ] as const;
    for (const [subject, referrer] of pairs) source.put(index([referrer]), subject.digest.replace(":", "-"));
    const { name, referrers } = await client.copy(source.put(both), `${open.host}/signed:1`);
    expect([referrers, await client.referrers(name)]).toEqual([[], []]);

    const earlier = attach(both, "test/earlier");
    await client.copy(source.put(earlier, "earlier"), `${open.host}/signed@${earlier.digest}`);
    expect((await client.copy(source.put(both), name, { referrers: true })).referrers).toHaveLength(3);
    for (const [subject, { digest }] of [...pairs, [both, earlier] as const]) {
      const found = await tool("oras", ["discover", "--plain-http", `${open.host}/signed@${subject.digest}`]);
      expect(found).toContain(digest);
    }
  });

  test("a large layer survives a link to Distribution that is cut", async () => {
    const { client, events } = start();
    let cuts = 2;
    const relay = createServer((near) => {
      const far = connect(open.port, "127.0.0.1").on("error", () => near.destroy());
      near.on("error", () => undefined).on("close", () => far.destroy());
      near.on("data", () => near.bytesRead > MiB && cuts > 0 && cuts-- && near.destroy());
      near.pipe(far).pipe(near);
    });
    await once(relay.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void relay.close());
    const large = noise(6 * MiB);
    const from = (await fakeRegistry()).put(image([large]));
    await client.copy(from, `127.0.0.1:${(relay.address() as AddressInfo).port}/cut:1`);
    expect([cuts, events.some(({ type }) => type === "registry.retry")]).toEqual([0, true]);
    expect(large.bytes.equals(await client.readBlob(`${open.host}/cut`, large))).toBe(true);
  });

  test("a push without a login lists the sources that were tried", async () => {
    const from = (await fakeRegistry()).put(own);
    expect(
      await failure(setUp({ ca: guarded.ca }).client.copy(from, `${guarded.host}/denied`)),
    ).toMatchObject({
      code: "REGISTRY_UNAUTHORIZED",
      message: expect.stringContaining("docker login"),
    });
  });

  test("a layout, a tar of it and a pulled tar are pushed with their digests", async () => {
    const { client, layout, home } = start();
    const web = await push(open, "team/web:1", both);
    await client.pull(web, { to: layout, platform: "all" });
    await client.pull(await push(open, "team/api:1", s390x), { to: layout });
    await client.pull(web, { to: join(home, "web.tar") });
    await tool("tar", ["-C", layout, "--format=pax", "-cf", join(home, "all.tar"), "."]);

    const pushes = [
      [layout, "a/api:1", {}, s390x],
      [join(home, "all.tar"), "bb", { ref: web }, both],
      [layout, "cc:1", { ref: "1", platform: "linux/s390x" }, s390x],
      [join(home, "web.tar"), "dd", {}, own],
    ] as const;
    for (const [source, to, options, { digest }] of pushes) {
      const { name, tag } = await client.push(source, `${open.host}/${to}`, options);
      expect([tag, await validDigest(name)]).toEqual(["1", digest]);
    }
    expect((await failure(client.push(layout, `${open.host}/other:1`))).message).toContain(
      `Set ref to one of: ${web}`,
    );
  });

  test("the Docker archives of crane and skopeo, and the layout of oras with referrers, are pushed", async () => {
    const { client, home, layout } = start();
    const from = await push(open, "peers:1", own);
    const [crane, skopeo] = [join(home, "crane.tar"), join(home, "skopeo.tar")];
    await tool("crane", ["pull", from, crane]);
    await tool("skopeo", [
      "--insecure-policy",
      "copy",
      `docker-archive:${crane}`,
      `docker-archive:${skopeo}`,
    ]);
    for (const source of [crane, skopeo]) {
      const { name } = await client.push(source, `${open.host}/peers:docker`);
      await tool("skopeo", [
        "--insecure-policy",
        "copy",
        "--src-tls-verify=false",
        `docker://${name}`,
        `dir:${source}.d`,
      ]);
      expect((await client.inspect(name)).imageId).toBe(own.parts[0]?.digest);
    }

    const signature = attach(own, "test/signature");
    await client.copy((await fakeRegistry()).put(signature), `${open.host}/peers@${signature.digest}`);
    await tool("oras", ["copy", "-r", "--from-plain-http", "--to-oci-layout", from, `${layout}:1`]);
    const pushed = await client.push(layout, `${open.host}/from-oras`, { referrers: true });
    expect(pushed).toMatchObject({ tag: "1", digest: own.digest, referrers: [signature.digest] });
  });

  test.each([
    [
      "a corrupt layer",
      (path: string) => writeFileSync(path, noise(own.parts[1]!.size).bytes),
      "REGISTRY_DIGEST_MISMATCH",
    ],
    ["a missing layer", (path: string) => rmSync(path), "REGISTRY_INVALID_LAYOUT"],
  ])("a layout with %s gets no tag", async (_, damage, code) => {
    const { client, layout } = start();
    await client.pull((await fakeRegistry()).put(own), { to: layout });
    damage(pathIn(layout, own.parts[1]!));
    expect((await failure(client.push(layout, `${open.host}/damaged:1`))).code).toBe(code);
    expect((await failure(client.resolve(`${open.host}/damaged:1`))).code).toBe("REGISTRY_NOT_FOUND");
  });
});

test.each([
  ["missing", "does not exist"],
  [".", "no index.json"],
  ["notes.txt", "not a tar"],
])("a push of %s is refused before any request", async (file, reason) => {
  const { client, home } = setUp();
  const registry = await fakeRegistry();
  writeFileSync(join(home, "notes.txt"), "notes");
  expect((await failure(client.push(join(home, file), `${registry.host}/app:1`))).message).toContain(reason);
  expect(registry.requests).toEqual([]);
});

test.each(["ghcr.io/acme/web", "localhost:5000/web:1", "inner.example/web:1", "docker://web"])(
  "a pull to %s says to use copy",
  async (to) => {
    const from = (await fakeRegistry()).put(own);
    expect((await failure(setUp().client.pull(from, { to }))).message).toContain("Use copy");
  },
);
