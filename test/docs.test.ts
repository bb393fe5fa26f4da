import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { transform } from "esbuild";
import { expect, test } from "vitest";
import { packages, root } from "../scripts/packages.js";
import { pages, samples } from "../scripts/samples.js";

test.concurrent.for(samples.filter(({ run }) => run))(
  "the sample at $page:$line runs",
  async ({ code }, { onTestFinished }) => {
    const cwd = await mkdtemp(join(tmpdir(), "longshore-sample-"));
    onTestFinished(() => rm(cwd, { recursive: true }));
    await symlink(join(root, "examples/node_modules"), join(cwd, "node_modules"));
    await writeFile(join(cwd, "sample.mjs"), (await transform(code, { loader: "ts" })).code);
    const env = { ...process.env, HOME: cwd, XDG_CONFIG_HOME: cwd };
    await expect(promisify(execFile)(process.execPath, ["sample.mjs"], { cwd, env })).resolves.toMatchObject({
      stderr: "",
    });
  },
);

test.for(samples.filter(({ quotes }) => quotes))(
  "the sample at $page:$line is from $quotes",
  ({ code, quotes }) => {
    expect(readFileSync(join(root, quotes), "utf8")).toContain(code);
  },
);

test("every link to a page, a heading or a file leads somewhere", () => {
  const anchorsOf = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [
      ...text.replace(/```[^]*?```|`[^`\n]*`/g, "").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ].flatMap(([link, file, anchor]) => {
      const target = join(root, file ? join(dirname(path), file) : path);
      return existsSync(target) && (!anchor || anchorsOf(readFileSync(target, "utf8")).includes(anchor))
        ? []
        : `${path}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README links every page of the manual", () => {
  const readme = readFileSync(join(root, "README.md"), "utf8");
  const manual = pages.map(({ path }) => path).filter((path) => path.startsWith("docs/"));
  expect(manual.filter((path) => !readme.includes(`(${path})`))).toEqual([]);
});

test("the error codes in the source are those in the tables of the manual", () => {
  const code =
    "(?:REGISTRY|SSH|KUBE|RELEASE|CHART|MANIFEST|STACK|STATE|OPERATOR|TESTING|INVALID|CLI)_[A-Z_]+|TIMEOUT|ABORTED";
  const find = (texts, pattern) =>
    [...new Set(texts.flatMap((text) => [...text.matchAll(pattern)].map((match) => match[1])))].sort();
  const sources = packages.flatMap(({ dir }) =>
    readdirSync(join(dir, "src"), { recursive: true })
      .filter((file) => /(?<!\.test|\.test-d)\.ts$/.test(file))
      .map((file) => readFileSync(join(dir, "src", file), "utf8")),
  );
  const firstCells = pages.flatMap(
    ({ text }) => text.split(/^## Errors$|^## Shared codes$/m)[1]?.match(/^\|[^|]*/gm) ?? [],
  );
  // An environment variable and a code of the distribution spec look like ours.
  expect(find(firstCells, new RegExp(`\`(${code})\``, "g"))).toEqual(
    find(sources, new RegExp(`"(?!SSH_AUTH_SOCK|MANIFEST_BLOB_UNKNOWN)(${code})"`, "g")),
  );
});

test("every changeset has the front matter that the release workflow reads", () => {
  const folder = join(root, ".changeset");
  const isWellFormed = (file) =>
    /^---\n("[^"]+": (major|minor|patch)\n)+---\n/.test(readFileSync(join(folder, file), "utf8"));
  expect(readdirSync(folder).filter((file) => file.endsWith(".md") && !isWellFormed(file))).toEqual([]);
});
