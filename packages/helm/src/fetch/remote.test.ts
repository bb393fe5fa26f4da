import { once } from "node:events";
import { cp, mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { createRegistryClient, type RegistryClient } from "@longshore/registry";
import { createCertificate, startRegistry, type TestRegistry } from "@longshore/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { noDistribution } from "../../../../test/distribution.js";
import { chartYaml, helm4 } from "../../../deployer/test/helm.js";
import { scratchFolder, writeFiles } from "../../../deployer/test/scratch-files.js";
import { loadChart } from "./load.js";
import type { ChartSource, FetchOptions } from "./source.js";

const VERSIONS = ["1.0.0", "1.2.0", "1.10.0+build.1", "2.0.0", "3.0.0-rc.1"];
const root = await mkdtemp(join(tmpdir(), "longshore-test-"));
const repository = join(root, "repository");
const archive = (version: string) => join(repository, `web-${version}.tgz`);
const versionOf = async (source: ChartSource, options?: FetchOptions) =>
  (await loadChart(source, options)).metadata.version;

beforeAll(async () => {
  await writeFiles(
    root,
    Object.fromEntries(VERSIONS.map((version) => [`${version}/Chart.yaml`, chartYaml("web", { version })])),
  );
  await helm4.run([
    "package",
    ...VERSIONS.map((version) => join(root, version)),
    "--destination",
    repository,
  ]);
  await helm4.run(["repo", "index", repository]);
});
afterAll(() => rm(root, { recursive: true }));

/** Serves a folder until the test ends, and notes the `Authorization` of each request. */
async function serve(
  folder: string,
  { authorization, tls }: { authorization?: string; tls?: { cert: string; key: string } } = {},
) {
  const heard: (string | undefined)[] = [];
  const listener: RequestListener = ({ url = "", headers }, response) => {
    heard.push(headers.authorization);
    if (authorization && headers.authorization !== authorization) return void response.writeHead(401).end();
    readFile(join(folder, decodeURIComponent(url.replace(/\?.*/, "")))).then(
      (body) => response.end(body),
      () => response.writeHead(404).end(),
    );
  };
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`, heard };
}

const credentials = { username: "deploy", password: secret("open sesame") };
const basic = `Basic ${btoa("deploy:open sesame")}`;

describe("a Helm repository", () => {
  it("gives the version that helm picks", async () => {
    const { url } = await serve(repository);
    const ranges = [
      undefined,
      "1.0.0",
      "^1.0",
      "~1.2",
      "1.x",
      "1.10.0",
      ">=1.0, <2, !=1.10.0",
      "1.0 - 1.2",
      "<1.1 || 2",
      ">=1.0.0-0",
    ];
    await Promise.all(
      ranges.map(async (version) => {
        const shown = await helm4.run(["show", "chart", "web", "--repo", url, "--version", version ?? ""]);
        expect([version, await versionOf({ repository: url, name: "web", version })]).toEqual([
          version,
          /^version: (.*)/m.exec(shown)?.[1],
        ]);
      }),
    );
  });

  it("names what it has in place of what it lacks", async () => {
    const { url } = await serve(repository);
    await expect(loadChart({ repository: url, name: "web", version: "^4" })).rejects.toMatchObject({
      code: "CHART_NOT_FOUND",
      message: expect.stringContaining("The newest are 3.0.0-rc.1, 2.0.0"),
    });
    await expect(loadChart({ repository: url, name: "wbe" })).rejects.toThrow("It has web.");
    await expect(loadChart({ repository: url, name: "web", version: "latest" })).rejects.toThrow(
      "neither a version nor a range",
    );
    await expect(loadChart({ repository: `${url}/nowhere`, name: "web" })).rejects.toMatchObject({
      code: "CHART_NOT_FOUND",
    });
  });

  it("is told from a web page", async () => {
    const { url } = await serve(await scratchFolder({ "index.yaml": "<html>\n<p>a: b: c" }));
    await expect(loadChart({ repository: url, name: "web" })).rejects.toThrow(
      "not the index of a Helm repository",
    );
  });

  it("takes a login, a token, or a login in its URL, and never shows them", async () => {
    const { url } = await serve(repository, { authorization: basic });
    expect(await versionOf({ repository: url, name: "web", credentials })).toBe("2.0.0");
    expect(await versionOf({ repository: url.replace("//", "//deploy:open%20sesame@"), name: "web" })).toBe(
      "2.0.0",
    );
    const bearer = await serve(repository, { authorization: "Bearer abc" });
    expect(await versionOf({ repository: bearer.url, name: "web", credentials: { token: "abc" } })).toBe(
      "2.0.0",
    );

    const wrong = { repository: `${url.replace("//", "//deploy:hunter2@")}?token=hunter2`, name: "web" };
    const error: unknown = await loadChart(wrong).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ code: "CHART_FETCH_FAILED", retryable: false });
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });

  it("keeps credentials from another server, unless told to pass them", async () => {
    const other = await serve(repository);
    const index = (await readFile(join(repository, "index.yaml"), "utf8")).replaceAll(
      "- web-",
      `- ${other.url}/web-`,
    );
    const { url } = await serve(await scratchFolder({ "index.yaml": index }), { authorization: basic });
    await loadChart({ repository: url, name: "web", credentials });
    await loadChart({ repository: url, name: "web", credentials, passCredentials: true });
    expect(other.heard).toEqual([undefined, basic]);
  });

  it("must serve the archive that its index promises", async () => {
    const copy = await scratchFolder();
    await cp(repository, copy, { recursive: true });
    await cp(archive("1.0.0"), join(copy, "web-2.0.0.tgz"));
    await expect(loadChart({ repository: (await serve(copy)).url, name: "web" })).rejects.toMatchObject({
      code: "CHART_DIGEST_MISMATCH",
    });
  });
});

describe("an archive at a URL", () => {
  it("is fetched from a private authority's server only with its certificate", async () => {
    const tls = await createCertificate({ name: "charts", hosts: ["127.0.0.1"] });
    const url = `${(await serve(repository, { tls, authorization: basic })).url}/web-1.2.0.tgz`;
    expect(await versionOf({ url, credentials, ca: tls.cert })).toBe("1.2.0");
    await expect(loadChart({ url, credentials })).rejects.toMatchObject({
      code: "CHART_FETCH_FAILED",
      message: expect.stringContaining("certificate"),
    });
  });
});

describe.skipIf(noDistribution)("oci://", () => {
  let server: TestRegistry;
  let registry: RegistryClient;
  let base: string;
  const push = (path: string, to = base) =>
    helm4.run(["push", path, to, "--ca-file", server.caFile ?? ""], server.env);

  beforeAll(async () => {
    server = await startRegistry({ auth: "token", tls: true });
    registry = createRegistryClient({
      ca: server.ca,
      dockerConfig: false,
      cache: { dir: join(root, "cache") },
    });
    base = `oci://${server.host}/charts`;
    for (const version of VERSIONS) await push(archive(version));
  });
  afterAll(() => Promise.all([registry.close(), server.stop()]));

  const pull = (url: string, version?: string) =>
    versionOf({ url, version, credentials: server.credentials }, { registry });

  it("gives what helm pushed, by tag, version, range or digest", async () => {
    expect(await pull(`${base}/web:1.0.0`)).toBe("1.0.0");
    expect(await pull(`${base}/web`)).toBe("2.0.0");
    expect(await pull(`${base}/web`, "1.10.0+build.1")).toBe("1.10.0+build.1");
    expect(await pull(`${base}/web`, "^1")).toBe("1.10.0+build.1");
    const call = { credentials: { [server.host]: server.credentials } as never };
    const { digest } = await registry.resolve(`${server.host}/charts/web:1.2.0`, call);
    expect(await pull(`${base}/web@${digest}`)).toBe("1.2.0");
    expect(
      await versionOf(
        { repository: base, name: "web", version: "~1.2" },
        { registry, registryCredentials: call.credentials },
      ),
    ).toBe("1.2.0");
  });

  it("follows a moved tag, takes the rest from the cache, and serves no hit without credentials", async () => {
    const to = `oci://${server.host}/moving`;
    const downloads = () => server.log().match(/"GET \/v2\/moving\/web\/blobs\//g)?.length ?? 0;
    const read = async () =>
      (await loadChart({ url: `${to}/web:1.0.0`, credentials: server.credentials }, { registry })).metadata
        .description;
    for (const description of ["first", "second"]) {
      const folder = await scratchFolder({ "web/Chart.yaml": chartYaml("web", { description }) });
      await helm4.run(["package", join(folder, "web"), "--destination", folder]);
      await push(join(folder, "web-1.0.0.tgz"), to);
      expect([await read(), await read()]).toEqual([description, description]);
    }
    await expect(loadChart(`${to}/web:1.0.0`, { registry })).rejects.toMatchObject({
      code: "CHART_FETCH_FAILED",
    });
    await expect.poll(downloads).toBe(2);
  });

  it("tells a missing chart from an image", async () => {
    await expect(pull(`${base}/web:9.0.0`)).rejects.toMatchObject({ code: "CHART_NOT_FOUND" });
    await server.pushImage("images/web:1");
    await expect(pull(`oci://${server.host}/images/web:1`)).rejects.toMatchObject({ code: "CHART_INVALID" });
  });
});
