import { createWriteStream, readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { secret } from "@longshore/core";
import { startRegistry, type TestRegistry } from "@longshore/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { noDistribution } from "../../../test/distribution.js";
import {
  artifact,
  blob,
  descriptor,
  digestOf,
  digestsOf,
  image,
  imageFor,
  index,
  layer,
  MiB,
  noise,
  ownArchitecture,
  push,
  types,
} from "../test/content.js";
import { blobsIn, entriesIn, failure, setUp, tool } from "../test/setup.js";

const own = image([layer("first"), layer("second")]);
const s390x = imageFor("linux/s390x");
const both = index([s390x, own]);

const kinds = noDistribution ? (["crane"] as const) : (["distribution", "crane"] as const);

describe.each(kinds)("against %s", (kind) => {
  let registry: TestRegistry;
  let name: string;
  beforeAll(async () => {
    registry = await startRegistry({ kind });
    name = await push(registry, "team/app:1.0", both);
  });
  afterAll(() => registry.stop());

  test("a pull gives every digest, and crane agrees on each", async () => {
    const { client, layout } = setUp();
    const platform = `linux/${ownArchitecture}`;
    const [pulled, digest, manifestDigest, config] = await Promise.all([
      client.pull(name, { to: layout }),
      tool("crane", ["digest", name]),
      tool("crane", ["digest", "--platform", platform, name]),
      tool("crane", ["config", "--platform", platform, name]),
    ]);
    expect(pulled).toEqual({
      name,
      registry: registry.host,
      repository: "team/app",
      tag: "1.0",
      digest,
      indexDigest: digest,
      manifestDigest,
      imageId: digestOf(Buffer.from(config)),
      pinned: `${registry.host}/team/app@${digest}`,
      platform,
      size: own.parts.reduce((sum, { size }) => sum + size, own.size),
    });
    expect(blobsIn(layout)).toEqual(digestsOf(own));
    expect(await client.inspect(name)).toEqual(pulled);
    expect(await client.config(name)).toEqual(JSON.parse(config));
  });

  test("skopeo and crane read the layout, and find the same digest", async () => {
    const { client, layout, home } = setUp();
    await client.pull(name, { to: layout });
    await tool("skopeo", ["--insecure-policy", "copy", `oci:${layout}:1.0`, `dir:${home}/copy`]);
    expect(digestOf(readFileSync(`${home}/copy/manifest.json`))).toBe(own.digest);
    expect(await tool("crane", ["push", layout, `${registry.host}/back:1`])).toBe(
      `${registry.host}/back@${own.digest}`,
    );
  });

  test("all platforms come with their index, which skopeo copies whole", async () => {
    const { client, layout, home } = setUp();
    const pulled = await client.pull(name, { to: layout, platform: "all" });
    expect(pulled).toMatchObject({ digest: both.digest, indexDigest: both.digest });
    expect(pulled).not.toHaveProperty("manifestDigest");
    expect(blobsIn(layout)).toEqual(digestsOf(both));
    await tool("skopeo", ["--insecure-policy", "copy", "--all", `oci:${layout}:1.0`, `oci:${home}/copy:1.0`]);
    expect(entriesIn(`${home}/copy`)).toMatchObject([{ digest: both.digest }]);
  });

  test("a tar is both an OCI archive and a Docker archive, and the same as a file and as a stream", async () => {
    const { client, home } = setUp();
    const file = join(home, "app.tar");
    const { imageId } = await client.pull(name, { to: file });
    expect(await tool("skopeo", ["inspect", "--format={{.Digest}}", `oci-archive:${file}`])).toBe(own.digest);
    const config = await tool("skopeo", ["inspect", "--raw", "--config", `docker-archive:${file}:${name}`]);
    expect(digestOf(Buffer.from(config))).toBe(imageId);
    expect(await tool("crane", ["validate", "--tarball", file])).toContain("PASS");
    expect(await tool("tar", ["-tvf", file])).toMatch(
      /^drwxr-xr-x .* blobs\/\ndrwxr-xr-x .* blobs\/sha256\/\n-/m,
    );

    await client.pull(name, { to: createWriteStream(join(home, "piped")) });
    expect(readFileSync(join(home, "piped"))).toEqual(readFileSync(file));
    const { stream, tarSize } = await client.streamTar(name);
    expect(await buffer(stream)).toEqual(readFileSync(file));
    expect(tarSize).toBe(readFileSync(file).length);
  });

  test("Docker's own list and manifest are read as OCI's are", async () => {
    const { client } = setUp();
    const docker = image([layer("docker")], { docker: true });
    const list = index([docker], types.dockerList);
    const pushed = await push(registry, "docker:1", list);
    expect(await client.manifest(pushed)).toMatchObject({
      kind: "index",
      mediaType: types.dockerList,
      bytes: list.bytes,
    });
    expect(await client.pull(pushed)).toMatchObject({ digest: list.digest, manifestDigest: docker.digest });
  });

  test("a layer large enough for ranges arrives whole, also as a stream", async () => {
    const { client, layout } = setUp();
    const large = noise(17 * MiB + 1);
    const pushed = await push(registry, "large:1", image([large]));
    await client.pull(pushed, { to: layout });
    expect(blobsIn(layout)).toContain(large.digest);
    expect(digestOf(await buffer(await setUp().client.streamBlob(pushed, large.digest)))).toBe(large.digest);
  });

  test("a chart's layer is found by its type, and oras takes the chart from the layout", async () => {
    const { client, layout, home } = setUp();
    const type = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
    const annotations = { "org.opencontainers.image.title": "web.tgz" };
    const chart = artifact(blob('{"name":"web"}', "application/vnd.cncf.helm.config.v1+json"), [
      blob("signed", "application/vnd.cncf.helm.chart.provenance.v1.prov"),
      { ...blob("the chart", type), extra: { annotations } },
    ]);
    const pushed = await push(registry, "charts/web:0.1.0_abc", chart);
    const manifest = await client.manifest(pushed);
    const found =
      manifest.kind === "manifest" ? manifest.layers.find(({ mediaType }) => mediaType === type) : undefined;
    expect(Buffer.from(await client.readBlob(pushed, found ?? "")).toString()).toBe("the chart");

    expect(await client.pull(pushed, { to: layout })).not.toHaveProperty("platform");
    await tool("oras", ["pull", "--oci-layout", `${layout}:0.1.0_abc`, "--output", home]);
    expect(readFileSync(join(home, "web.tgz"), "utf8")).toBe("the chart");
  });

  test("referrers are those that oras attached, and can be filtered by type", async () => {
    const { client } = setUp();
    const signed = await push(registry, "signed:1", own);
    expect(await client.referrers(signed)).toEqual([]);
    for (const type of ["application/x.signature", "application/x.sbom"]) {
      await tool("oras", [
        "attach",
        "--plain-http",
        `--artifact-type=${type}`,
        "--annotation=by=test",
        signed,
      ]);
    }
    expect(await client.referrers(signed)).toHaveLength(2);
    const [sbom, ...others] = await client.referrers(signed, { artifactType: "application/x.sbom" });
    expect(others).toEqual([]);
    const manifest = await client.manifest(`${registry.host}/signed@${sbom?.digest}`);
    expect(manifest.subject).toEqual(descriptor({ ...own, extra: {} }));
  });

  test("tags are those that crane lists", async () => {
    for (const tag of ["b", "a", "latest"]) await push(registry, `tagged:${tag}`, own);
    const { client } = setUp();
    expect((await client.tags(`${registry.host}/tagged`)).join("\n")).toBe(
      await tool("crane", ["ls", `${registry.host}/tagged`]),
    );
    expect(await client.resolve(`${registry.host}/tagged`)).toMatchObject({
      tag: "latest",
      digest: own.digest,
    });
  });

  // crane's registry fills a page and sends no Link, as the spec allows.
  test("more tags than a page holds are all listed", async () => {
    const tags = Array.from({ length: 1001 }, (_, number) => `v${number}`).sort();
    const empty = index([]);
    for (const tag of tags) await push(registry, `many:${tag}`, empty);
    expect((await setUp().client.tags(`${registry.host}/many`)).sort()).toEqual(tags);
  });

  test("a moved tag is seen at once, and tag@digest still gives the old image under that tag", async () => {
    const { client, layout } = setUp();
    const moving = await push(registry, "moving:1", own);
    await client.pull(moving, { to: layout });
    const newer = image([layer("first"), layer("third")]);
    await push(registry, "moving:1", newer);
    expect(await client.pull(moving, { to: layout })).toMatchObject({ digest: newer.digest });
    expect(blobsIn(layout)).toEqual(digestsOf(newer));
    expect(await client.pull(`${moving}@${own.digest}`)).toMatchObject({ tag: "1", digest: own.digest });
  });

  test("what is missing is named, with the registry's own code", async () => {
    const error = await failure(setUp().client.pull(`${registry.host}/team/app:2.0`));
    expect(error).toMatchObject({
      code: "REGISTRY_NOT_FOUND",
      subject: `${registry.host}/team/app:2.0`,
      retryable: false,
    });
    expect(error.details).toMatchObject({ status: 404, codes: ["MANIFEST_UNKNOWN"] });
  });
});

describe.skipIf(noDistribution).each(["basic", "token"] as const)(
  "against Distribution with TLS and %s authentication",
  (auth) => {
    let registry: TestRegistry;
    let pushed: { name: string; digest: string };
    beforeAll(async () => {
      registry = await startRegistry({ auth, tls: true });
      pushed = await registry.pushImage("private/app:1", { files: { large: noise(17 * MiB).bytes } });
    });
    afterAll(() => registry.stop());

    test("the login in Docker's config file pulls what crane pushed", async () => {
      const { client, layout } = setUp({
        ca: registry.ca,
        env: { DOCKER_CONFIG: registry.env.DOCKER_CONFIG },
      });
      expect(await client.pull(pushed.name, { to: layout })).toMatchObject({ digest: pushed.digest });
      expect(blobsIn(layout)).toHaveLength(3);
    });

    test("a wrong password falls back to the next source", async () => {
      const credentials = { [registry.host]: { username: "tester", password: "wrong" } };
      const { client } = setUp({
        ca: registry.ca,
        credentials,
        dockerConfig: registry.env.REGISTRY_AUTH_FILE,
      });
      expect(await client.resolve(pushed.name)).toMatchObject({ digest: pushed.digest });
    });

    test("a refusal lists each source and what came of it, and no password", async () => {
      const credentials = { [registry.host]: { username: "tester", password: secret("hunter2") } };
      const { client, home } = setUp({ ca: registry.ca, credentials });
      const error = await failure(client.pull(pushed.name));
      expect(error.code).toBe("REGISTRY_UNAUTHORIZED");
      expect(error.message).toMatch(/the credentials option: refused.*401/);
      expect(error.message).toContain(`${home}/.docker/config.json: no entry`);
      expect(error.message).toContain("anonymous access: refused");
      expect(error.message).toContain(`docker login ${registry.host}`);
      expect(error.message + JSON.stringify(error)).not.toContain("hunter2");
    });

    test("one call's login serves no other call, not even from the cache", async () => {
      const { client } = setUp({ ca: registry.ca });
      const { pinned } = await client.inspect(pushed.name, {
        credentials: { [registry.host]: registry.credentials! },
      });
      expect(await failure(client.inspect(pinned))).toMatchObject({ code: "REGISTRY_UNAUTHORIZED" });
    });

    test("a private authority is not trusted unless it is given", async () => {
      const error = await failure(setUp().client.resolve(pushed.name));
      expect(error).toMatchObject({
        code: "REGISTRY_TLS_FAILED",
        message: expect.stringContaining("ca option"),
      });
    });
  },
);

describe.skipIf(noDistribution)("against Distribution with a public token service", () => {
  let registry: TestRegistry;
  let pushed: { name: string; digest: string };
  beforeAll(async () => {
    registry = await startRegistry({ auth: "token", anonymousPull: true });
    pushed = await registry.pushImage("public/app:1");
  });
  afterAll(() => registry.stop());

  test("an anonymous client gets a token and pulls", async () => {
    expect(await setUp().client.pull(pushed.name)).toMatchObject({ digest: pushed.digest });
  });

  test("an expired login does not block a public image, but causes a warning", async () => {
    const { client, warnings } = setUp({ credentials: { [registry.host]: { refreshToken: "expired" } } });
    expect(await client.resolve(pushed.name)).toMatchObject({ digest: pushed.digest });
    expect(warnings()).toEqual([
      expect.stringContaining("anonymously. Tried the credentials option: refused"),
    ]);
  });
});
