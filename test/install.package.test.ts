import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkPackage, createPackageFromTarballData } from "@arethetypeswrong/core";
import { build } from "esbuild";
import { readdirSync, readFileSync } from "node:fs";
import { publint } from "publint";
import { afterAll, describe, expect, test } from "vitest";
import { packages, root, umbrella } from "../scripts/packages.js";
import { createProject, demoDependencies, npm, packAll, pnpm, run, runDemo } from "./consumer.ts";

const scratch = await mkdtemp(join(tmpdir(), "longshore-install-"));
afterAll(() => rm(scratch, { recursive: true }));
await mkdir(join(scratch, "tarballs"));
const tarballs = await packAll(join(scratch, "tarballs"));
const subpaths = umbrella.entries.map(({ specifier }) => specifier);
const DONE = /\nDone: \d+ changes/;

describe.for(Object.keys(tarballs))("%s", (name) => {
  const tarball = new Uint8Array(readFileSync(tarballs[name]));

  test("passes publint", async () => {
    const { messages } = await publint({ pack: { tarball: tarball.buffer }, level: "warning" });
    expect(messages).toEqual([]);
  });

  test("passes are-the-types-wrong, as a package of ES modules only", async () => {
    const { types, problems } = await checkPackage(createPackageFromTarballData(tarball));
    expect(types).toEqual({ kind: "included" });
    expect(
      problems.filter(({ resolutionKind }) => resolutionKind !== "node10" && resolutionKind !== "node16-cjs"),
    ).toEqual([]);
  });
});

const MERGING_KUBECONFIG = `
current-context: shop
clusters: [{ name: local, cluster: { server: "https://127.0.0.1:1" } }]
users: [{ name: me, user: { token: unused } }]
contexts:
  - { name: base, context: &base { cluster: local, user: me, namespace: retail } }
  - { name: shop, context: { <<: *base } }
`;

/** Every subpath loads in both ways, the command runs, and YAML is read as in the checkout. */
async function expectUmbrella(project) {
  const script = `for (const name of ${JSON.stringify(subpaths)}) import(name).then((loaded) => console.log(Object.keys(loaded).length > 0));`;
  const required = `for (const name of ${JSON.stringify(subpaths)}) console.log(Object.keys(require(name)).length > 0);`;
  for (const code of [script, required]) {
    expect(await run(project, process.execPath, "--input-type=commonjs", "--eval", code)).toBe(
      "true\n".repeat(subpaths.length),
    );
  }
  expect(await run(project, "node_modules/.bin/longshore", "--help")).toContain("preview");
  expect(await run(project, "node_modules/.bin/longshore", "--version")).toBe(
    `${umbrella.manifest.version}\n`,
  );

  await writeFile(join(project, "kubeconfig"), MERGING_KUBECONFIG);
  const connect = `import { connectCluster } from "longshore/kube";
    const cluster = await connectCluster({ kubeconfig: "kubeconfig" });
    console.log(cluster.namespace);
    await cluster.close();`;
  expect(await run(project, process.execPath, "--input-type=module", "--eval", connect)).toBe("retail\n");
}

function javaScriptOf(dir) {
  const files = readdirSync(join(dir, "dist"), { recursive: true }).filter((file) => file.endsWith(".js"));
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(dir, "dist", file), "utf8")]));
}

describe.concurrent("outside the checkout, the main job type-checks and runs", { timeout: 480_000 }, () => {
  test("from a git URL", async () => {
    // A repository of the files as they are now, committed or not.
    const repository = join(scratch, "repository");
    await run(scratch, "git", "init", "--quiet", "--bare", repository);
    const git = (...args) =>
      run(
        root,
        "git",
        "--git-dir",
        repository,
        "--work-tree",
        root,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        ...args,
      );
    await git("add", "--all");
    await git("commit", "--quiet", "--no-gpg-sign", "--message", "Snapshot");

    const project = await createProject(join(scratch, "git"), demoDependencies);
    await npm(project, "install", `git+file://${repository}`);
    for (const { dir, manifest } of packages.filter((pkg) => pkg !== umbrella)) {
      const installed = join(project, "node_modules/longshore/dist/node_modules", manifest.name);
      expect(javaScriptOf(installed)).toEqual(javaScriptOf(dir));
    }
    await expectUmbrella(project);
    expect(await runDemo(project)).toMatch(DONE);
  });

  test("from the tarballs under npm", async () => {
    const project = await createProject(
      join(scratch, "npm"),
      { longshore: "*", ...demoDependencies },
      tarballs,
    );
    await npm(project, "install", "--ignore-scripts");
    await expectUmbrella(project);
    expect(await runDemo(project)).toMatch(DONE);
  });

  test("from the tarballs under pnpm, and bundled with esbuild", async () => {
    const project = await createProject(
      join(scratch, "pnpm"),
      { longshore: "*", ...demoDependencies },
      tarballs,
    );
    await pnpm(project, "install", "--prefer-offline");
    await expectUmbrella(project);
    expect(await runDemo(project)).toMatch(DONE);

    // In a folder with no node_modules above it.
    const outfile = join(scratch, "bundle/main.mjs");
    const banner = {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    };
    await build({
      entryPoints: [join(project, "src/main.ts")],
      outfile,
      bundle: true,
      platform: "node",
      format: "esm",
      banner,
      external: ["*.node"],
      define: { __dirname: "import.meta.dirname" },
    });
    await cp(join(project, "src/chart"), join(scratch, "bundle/chart"), { recursive: true });
    expect(await run(scratch, process.execPath, outfile)).toMatch(DONE);
  });
});

test("someone who only wants SSH installs no Kubernetes client", { timeout: 120_000 }, async () => {
  const project = await createProject(join(scratch, "ssh"), { "@longshore/ssh-provisioner": "*" }, tarballs);
  await npm(project, "install", "--ignore-scripts");
  expect(await readdir(join(project, "node_modules/@longshore"))).toEqual([
    "core",
    "ssh-provisioner",
    "waiter",
  ]);
  expect(await readdir(join(project, "node_modules"))).not.toContain("@kubernetes");
});
