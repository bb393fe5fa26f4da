import { readFile, symlink, truncate } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar/header";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap, helm4, under } from "../../test/helm-program.js";
import { scratchFolder, writeFiles } from "../../test/scratch-files.js";
import { packChart } from "../chart/archive.js";
import { MAX_CHART_BYTES, MAX_CHART_FILES } from "../chart/limits.js";
import { loadChart } from "./load.js";
import type { ChartSource } from "./source.js";

const web = { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("a") };
const pathsOf = async (source: ChartSource) => [...(await loadChart(source)).files.keys()];
const failure = (code: string, message: string | RegExp) => ({
  code,
  message: expect.stringMatching(message),
});

async function packaged(folder: string, name = "web"): Promise<string> {
  const destination = await scratchFolder();
  await helm4.run(["package", folder, "--destination", destination]);
  return join(destination, `${name}-1.0.0.tgz`);
}

/** An archive with entries that no packer would write. */
function archiveOf(...entries: (HeaderData & { text?: string })[]): Buffer {
  const blocks = [{ path: "web/Chart.yaml", text: chartYaml("web") }, ...entries].flatMap(
    ({ text = "", ...entry }) => {
      const header = Buffer.alloc(512);
      new Header({ type: "File", mode: 0o644, size: text.length, ...entry }).encode(header);
      return [header, Buffer.from(text), Buffer.alloc(-text.length & 511)];
    },
  );
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]), { level: 1 });
}

describe("a directory", () => {
  it("has the files that helm package would take", async () => {
    const kept = [
      "files/a.txt",
      "files/deep/docs",
      "files/root.md",
      "b1.bak",
      `files/${"long/".repeat(60)}é.txt`,
    ];
    const dropped = [
      "a.tmp",
      "files/b.tmp",
      "docs/a.txt",
      "root.md",
      "a1.bak",
      "templates/.a.swp",
      "files/x/secret",
    ];
    const folder = await scratchFolder({
      ...web,
      ...Object.fromEntries([...kept, ...dropped].map((path) => [path, "#"])),
      ".helmignore": "# A comment\r\n*.tmp\r\ndocs/\r\n/root.md\r\n[a]?.bak\r\nfiles/*/secret\r\n",
    });
    const paths = await pathsOf(folder);
    expect(paths).toEqual([".helmignore", ...Object.keys(web), ...kept].sort());
    expect(paths).toEqual(await pathsOf(await packaged(folder)));
  });

  it("has a digest that follows its content, and not its place", async () => {
    const [one, other] = [await scratchFolder(web), await scratchFolder(web)];
    const { digest } = await loadChart(one);
    expect((await loadChart(other)).digest).toBe(digest);
    await writeFiles(other, { "templates/a.yaml": configMap("b") });
    expect((await loadChart(other)).digest).not.toBe(digest);
  });

  it("leaves out a stack's state, locks and plans, under any name", async () => {
    const kept = {
      "files/a.json": '{"version":1,"stack":"web"}',
      "files/a.jsonl": "{}",
      "files/a.lock": "",
      "files/b.lock/c": "",
    };
    const folder = await scratchFolder({
      ...web,
      ...kept,
      ".longshore/notes": "",
      "state/shop.jsonl": '{"version":1,"entries":[]}\n',
      [`state/shop.lock/${crypto.randomUUID()}/1.json`]: "{}",
      "next.plan": JSON.stringify({ version: 1, stack: "shop", changes: [{ address: "a.b:c" }] }, null, 2),
      "backup.json": JSON.stringify({ version: 1, stack: "shop", entries: {} }),
    });
    expect(await pathsOf(folder)).toEqual(Object.keys({ ...web, ...kept }).sort());
  });

  it("follows a link, but not in a circle", async () => {
    const root = await scratchFolder({ ...under("web", web), "shared/a.txt": "a" });
    await symlink("../shared", join(root, "web/files"));
    expect(await pathsOf(join(root, "web"))).toContain("files/a.txt");
    await symlink("../web", join(root, "shared/back"));
    await expect(loadChart(join(root, "web"))).rejects.toMatchObject(
      failure("CHART_INVALID", "is a link to a directory that holds it"),
    );
  });

  it.each([
    ["inside its work tree", ".git/config", "files", "../../shared", undefined],
    ["out of its work tree", "charts/.git", "files", "../../shared", "outside the chart's Git work tree"],
    ["out of its parent directory", "other", "files", "../../shared", "outside the chart's parent directory"],
    ["as its .helmignore", "other", ".helmignore", "../../shared/a.txt", "outside the chart's"],
    ["into .git", ".git/config", "files", "../../.git/config", "a link into .git"],
  ])("checks a link %s", async (_, marker, link, target, refusal) => {
    const shared = { "shared/a.txt": "a", "shared/.git/config": "" };
    const root = await scratchFolder({ ...under("charts/web", web), ...shared, [marker]: "" });
    const chart = join(root, "charts/web");
    await symlink(target, join(chart, link));
    if (refusal) await expect(loadChart(chart)).rejects.toMatchObject(failure("CHART_INVALID", refusal));
    else expect(await pathsOf(chart)).toEqual(["Chart.yaml", "files/a.txt", "templates/a.yaml"]);
  });

  it.each([
    ["no Chart.yaml", { "values.yaml": "" }, "has no Chart.yaml"],
    ["no version", { "Chart.yaml": "name: web" }, "has no version"],
    ["** in its .helmignore", { ...web, ".helmignore": "**/a" }, "does not support"],
  ])("is refused with %s", async (_, files, message) => {
    await expect(loadChart(await scratchFolder(files))).rejects.toMatchObject(
      failure("CHART_INVALID", message),
    );
  });

  it("says where it was looked for", async () => {
    await expect(loadChart("bitnami/redis")).rejects.toMatchObject(
      failure("CHART_NOT_FOUND", /starts at .*\{ repository, name \}/),
    );
  });

  it("is measured before it is read", async () => {
    const folder = await scratchFolder({ ...web, "dump.sql": "" });
    await truncate(join(folder, "dump.sql"), MAX_CHART_BYTES + 1);
    await expect(loadChart(folder)).rejects.toMatchObject(failure("CHART_TOO_LARGE", "helmignore"));
  });
});

describe("an archive", () => {
  it("is read from a path or from bytes, with its packaged subcharts", async () => {
    const db = await readFile(await packaged(await scratchFolder({ "Chart.yaml": chartYaml("db") }), "db"));
    const files = { ...web, "charts/db-1.0.0.tgz": db };
    const bytes = await packChart(Object.entries(files).map(([path, data]) => [path, Buffer.from(data)]));
    const path = join(await scratchFolder({ "web.tgz": bytes }), "web.tgz");
    expect(await pathsOf(path)).toEqual([
      "Chart.yaml",
      "charts/db-1.0.0.tgz.d/Chart.yaml",
      "templates/a.yaml",
    ]);
    expect(await loadChart(new Uint8Array(bytes))).toEqual(await loadChart(path));
  });

  it("may have the directories, dots and extra files that tar adds", async () => {
    const archive = archiveOf(
      { path: "web/", type: "Directory" },
      { path: "./web/a.txt" },
      { path: "web/._a.txt" },
      { path: "web\\b\\c.txt" },
    );
    expect(await pathsOf(archive)).toEqual(["Chart.yaml", "a.txt", "b/c.txt"]);
  });

  it.each([
    "../a",
    "web/../../a",
    "web/b/../../a",
    "/tmp/a",
    "web//tmp/a",
    "web\\..\\..\\a",
    "web/C:/a",
    "a",
  ])("is refused with the entry %s", async (path) => {
    await expect(loadChart(archiveOf({ path }))).rejects.toMatchObject(
      failure("CHART_INVALID", "outside the chart's directory"),
    );
  });

  it.each(["SymbolicLink", "Link"] as const)("is refused with a %s", async (type) => {
    const archive = archiveOf({ path: "web/a", type, linkpath: "../../b" });
    await expect(loadChart(archive)).rejects.toMatchObject(
      failure("CHART_INVALID", "only regular files are allowed"),
    );
  });

  it.each([
    ["a page of HTML", Buffer.from("<html>"), "not a .tgz"],
    ["cut short", archiveOf().subarray(0, 40), "damaged"],
    ["no tar", gzipSync("a".repeat(2048)), "damaged"],
    ["compressed twice", gzipSync(archiveOf()), "twice"],
  ])("is refused when it is %s", async (_, bytes, message) => {
    await expect(loadChart(bytes)).rejects.toMatchObject(failure("CHART_INVALID", message));
  });

  it("cannot expand beyond the limits", async () => {
    const megabyte = gzipSync(Buffer.alloc(1 << 20));
    const bomb = Buffer.concat(Array.from({ length: 1024 }, () => megabyte));
    await expect(loadChart(bomb)).rejects.toMatchObject(failure("CHART_TOO_LARGE", "100"));
    const many = archiveOf(
      ...Array.from({ length: MAX_CHART_FILES }, (_, index) => ({ path: `web/${index}` })),
    );
    await expect(loadChart(many)).rejects.toMatchObject(failure("CHART_TOO_LARGE", "20000 files"));
  });

  it("cannot nest without end", async () => {
    let archive = archiveOf();
    for (let depth = 0; depth < 34; depth++) archive = await packChart([["charts/a.tgz", archive]]);
    await expect(loadChart(archive)).rejects.toMatchObject(failure("CHART_INVALID", "nest more than 32"));
  });
});

describe("a source", () => {
  it("goes to the provider of its scheme", async () => {
    const asked: unknown[] = [];
    const fetch = (chart: unknown) => (asked.push(chart), Promise.resolve(archiveOf()));
    const source = { repository: "s3://bucket/", name: "web", version: "^1" };
    const chart = await loadChart(source, { chartProviders: [{ scheme: "s3", fetch }] });
    expect([chart.metadata.name, asked]).toEqual(["web", [{ url: "s3://bucket/web", version: "^1" }]]);
  });

  it.each([
    ["s3://bucket/web", "nothing fetches s3://"],
    ["", "expected a path"],
    [{ repo: "https://127.0.0.1" }, "expected a path"],
    [{ repository: "charts", name: "web" }, "chart.repository: expected a URL"],
    [{ repository: "https://127.0.0.1" }, "chart.name: is required"],
    [{ url: "oci://127.0.0.1/web", verison: "1" }, "did you mean version"],
    [{ url: "oci://127.0.0.1/web", version: 1.2 }, "chart.version"],
    [{ url: "oci://127.0.0.1/web", credentials: { username: "a" } }, "password: is required"],
    [{ url: "oci://127.0.0.1/web", ca: "PEM" }, "createRegistryClient"],
    [{ url: "oci://127.0.0.1/web:1.0.0", version: "2.0.0" }, "only one of the two"],
    [{ url: "https://127.0.0.1/web.tgz", version: "1" }, "an archive has one version"],
  ])("%j is refused", async (source, message) => {
    await expect(loadChart(source as ChartSource)).rejects.toMatchObject(failure("INVALID_INPUT", message));
  });
});
