import { execFile } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect, promisify } from "node:util";
import { secret } from "@longshore/core";
import { createRegistryClient, type RegistryClient } from "@longshore/registry";
import { createCertificate, findProgram, startRegistry, type TestRegistry } from "@longshore/testing";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { noDistribution } from "../../../../test/distribution.js";
import { chartYaml, configMap, helm4, under } from "../../test/helm-program.js";
import { scratchFolder, writeFiles } from "../../test/scratch-files.js";
import { packChart } from "../chart/archive.js";
import { renderChart } from "../index.js";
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
afterEach(() => vi.unstubAllEnvs());
afterAll(() => rm(root, { recursive: true }));

/** Serves a directory until the test ends, and notes the `Authorization` of each request. */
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

/** An empty configuration that both helm and Longshore use until the test ends. */
async function helmHome() {
  const env = { HELM_CONFIG_HOME: await scratchFolder() };
  vi.stubEnv("HELM_CONFIG_HOME", env.HELM_CONFIG_HOME);
  return env;
}

describe("a repository from helm repo add", () => {
  it("is known by its name, and lends its login and its authority to its URL", async () => {
    const tls = await createCertificate({ name: "charts", hosts: ["127.0.0.1"] });
    const { url } = await serve(repository, { tls, authorization: basic });
    const ca = join(await scratchFolder({ "ca.pem": tls.cert }), "ca.pem");
    const flags = ["--username=deploy", "--password=open sesame", `--ca-file=${ca}`];
    await helm4.run(["repo", "add", "acme", url, ...flags], await helmHome());

    expect(await versionOf("acme/web")).toBe("2.0.0");
    expect(await versionOf(`${url}/web-1.0.0.tgz`)).toBe("1.0.0");
    for (const repository of ["acme", "@acme", "alias:acme", `${url}/`])
      expect(await versionOf({ repository, name: "web", version: "~1.2" })).toBe("1.2.0");
    await expect(loadChart({ repository: "@acne", name: "web" })).rejects.toThrow(
      "There is none named @acne",
    );
  });

  it("keeps its login from another path on the same server", async () => {
    const { url, heard } = await serve(root);
    const entry = { name: "acme", url: `${url}/repo`, username: "deploy", password: "open sesame" };
    const { HELM_CONFIG_HOME } = await helmHome();
    await writeFiles(HELM_CONFIG_HOME, { "repositories.yaml": JSON.stringify({ repositories: [entry] }) });
    await loadChart({ repository: `${url}/repository`, name: "web" });
    expect(heard).toEqual([undefined, undefined]);
  });
});

describe("a dependency that charts/ lacks", () => {
  const versions = {
    "templates/a.yaml": "{{ range $name, $_ := .Subcharts }}# {{ $name }} {{ .Chart.Version }}\n{{ end }}",
  };
  const dependent = (dependencies: object[], name = "shop") => ({
    "Chart.yaml": chartYaml(name, { dependencies }),
    ...versions,
  });
  const versionsIn = async (chart: ChartSource) =>
    (await renderChart({ chart })).manifest.match(/(?<=^# )\w+ \d.*/gm);

  it("is what helm dependency build fetches, and nothing is written", async () => {
    const { url } = await serve(repository);
    const env = await helmHome();
    await helm4.run(["repo", "add", "acme", url], env);
    const folder = await scratchFolder({
      ...under("db", { "Chart.yaml": chartYaml("db"), "templates/a.yaml": configMap("db") }),
      ...under(
        "shop",
        dependent([
          // The ranges must not overlap: of two subcharts that fit one, helm takes either.
          { name: "web", alias: "old", version: "~1.0", repository: url },
          { name: "web", alias: "new", version: ">=1.1", repository: "@acme" },
          { name: "db", version: "1.x", repository: "file://../db" },
        ]),
      ),
    });
    const chart = join(folder, "shop");
    const { manifest } = await renderChart({ chart });
    expect(await readdir(chart)).toEqual(["Chart.yaml", "templates"]);
    await helm4.run(["dependency", "build", chart], env);
    expect(manifest).toBe(await helm4.run(["template", chart]));
    expect(manifest).toContain("# new 2.0.0\n# old 1.0.0");

    await rm(join(chart, "charts"), { recursive: true });
    expect((await renderChart({ chart })).manifest).toBe(manifest);
  });

  it.for(["Chart.lock", "requirements.lock"])(
    "has the version in %s, which must be up to date",
    async (file) => {
      const { url } = await serve(repository);
      const lock = {
        [file]: JSON.stringify({ dependencies: [{ name: "web", version: "1.0.0", repository: url }] }),
      };
      const locked = (version: string) =>
        scratchFolder({ ...dependent([{ name: "web", version, repository: url }]), ...lock });
      expect(await versionsIn(await locked("^1"))).toEqual(["web 1.0.0"]);
      await expect(loadChart(await locked("^2"))).rejects.toThrow(/out of date.*helm dependency update/);
    },
  );

  it("is followed through file:// directories, but not in a circle or to another version", async () => {
    const needs = (name: string, other: string, version = "1.0.0") =>
      under(name, dependent([{ name: other, version, repository: `file://../${other}` }], name));
    const folder = await scratchFolder({
      ...needs("a", "b"),
      ...needs("b", "c"),
      "c/Chart.yaml": chartYaml("c"),
      ...needs("ping", "pong"),
      ...needs("pong", "ping"),
      ...needs("picky", "c", "^2"),
    });
    expect(await versionsIn(join(folder, "a"))).toEqual(["c 1.0.0", "b 1.0.0"]);
    await expect(loadChart(join(folder, "ping"))).rejects.toThrow("leads back to it");
    await expect(loadChart(join(folder, "picky"))).rejects.toThrow("it is c 1.0.0, but c ^2 is required");
  });

  it("is not fetched for an archive, nor read from this machine for a provider's files", async () => {
    const { url, heard } = await serve(repository);
    const filesWith = (repository: string) =>
      new Map([
        [
          "Chart.yaml",
          Buffer.from(chartYaml("shop", { dependencies: [{ name: "web", version: "1.0.0", repository }] })),
        ],
      ]);
    await expect(renderChart({ chart: await packChart(filesWith(url)) })).rejects.toThrow(
      "charts/ directory lacks web",
    );
    expect(heard).toEqual([]);
    const chartProviders = [{ scheme: "git", fetch: async () => filesWith(`file://${root}/1.0.0`) }];
    await expect(loadChart("git://shop", { chartProviders })).rejects.toThrow(
      "only a local directory may name",
    );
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
    await expect.poll(downloads, { timeout: 60_000 }).toBe(2);
  });

  it("uses the login of helm registry login, also for a dependency", async () => {
    const { username = "", password = "" } = server.credentials ?? {};
    const flags = [`--username=${username}`, `--password=${password}`, `--ca-file=${server.caFile}`];
    await helm4.run(["registry", "login", server.host, ...flags], await helmHome());
    const dependencies = [{ name: "web", version: "~1.2", repository: base }];
    const { files } = await loadChart(
      await scratchFolder({ "Chart.yaml": chartYaml("shop", { dependencies }) }),
      { registry },
    );
    expect([...files.keys()]).toContain("charts/web-1.2.0.tgz.d/Chart.yaml");
  });

  it("takes no build number or short tag for the newest version", async () => {
    const crane = await findProgram("crane");
    for (const tag of ["4711", "9.1", "v8.0.0"])
      await promisify(execFile)(crane, ["tag", `${server.host}/charts/web:1.0.0`, tag], { env: server.env });
    const shown = await helm4.run(
      ["show", "chart", `${base}/web`, "--ca-file", server.caFile ?? ""],
      server.env,
    );
    expect(shown).toContain(`version: ${await pull(`${base}/web`)}\n`);
    expect(await pull(`${base}/web`, "4711")).toBe("1.0.0");
  });

  it("tells a missing chart from an image", async () => {
    await expect(pull(`${base}/web:9.0.0`)).rejects.toMatchObject({ code: "CHART_NOT_FOUND" });
    await server.pushImage("images/web:1");
    await expect(pull(`oci://${server.host}/images/web:1`)).rejects.toMatchObject({ code: "CHART_INVALID" });
  });
});
