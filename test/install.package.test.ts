import { readdirSync, readFileSync } from "node:fs";
import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkPackage, createPackageFromTarballData } from "@arethetypeswrong/core";
import { build } from "esbuild";
import { publint } from "publint";
import { afterAll, describe, expect, test, vi } from "vitest";
import { packages, readJson, root, umbrella } from "../scripts/packages.js";
import {
  compile,
  createProject,
  demoDependencies,
  npm,
  ourTool,
  pack,
  packAll,
  pathWithoutHelm,
  pnpm,
  run,
  runDemo,
  runTestsIn,
  snapshot,
  writeFiles,
} from "./consumer.ts";

const scratch = await mkdtemp(join(tmpdir(), "longshore-install-"));
afterAll(() => rm(scratch, { recursive: true }));
vi.stubEnv("PATH", pathWithoutHelm(scratch));

const subpaths = umbrella.entries.map(({ specifier }) => specifier);
const DONE = /\nDone: \d+ changes/;

/** The example of a plugin, which is packaged as the manual says: with a peer dependency on `longshore`. */
async function packPlugin(folder) {
  const example = join(root, "examples/plugin-acme");
  await run(example, ourTool("tsc"), "--noCheck", "--outDir", join(folder, "dist"));
  await cp(join(example, "package.json"), join(folder, "package.json"));
  return pack(folder);
}

/** A plugin with a peer dependency on `@longshore/core`, as the manual of 0.1.0 said. */
const CORE_PLUGIN = {
  "package.json": {
    name: "longshore-plugin-vault",
    version: "1.0.0",
    type: "module",
    exports: "./index.js",
    peerDependencies: { "@longshore/core": ">=0.1.0" },
  },
  "index.js": `import { definePlugin, defineResource, LongshoreError, reveal, secret } from "@longshore/core";
    const token = defineResource({
      check: (input) => input,
      async create({ password }) {
        if (reveal(password) !== "right") throw new LongshoreError("VAULT_DENIED", "Wrong password.");
        return { token: secret("issued") };
      },
    });
    export const vault = () => definePlugin({ name: "vault", resources: { token } });`,
};

const repository = join(scratch, "repository");
const [tarball, singles, gitUrl, ...packedPlugins] = await Promise.all([
  run(root, process.execPath, "scripts/tarball.js", scratch).then((path) => path.trim()),
  packAll(join(scratch, "singles")),
  snapshot(repository),
  packPlugin(join(scratch, "acme")),
  writeFiles(join(scratch, "vault"), CORE_PLUGIN).then(pack),
]);

/** A project with both plugins, and what the demo needs. */
const projectWith = (name, dependencies, tarballs) =>
  createProject(
    join(scratch, name),
    Object.assign(dependencies, demoDependencies, ...packedPlugins),
    tarballs,
  );

describe.for(Object.entries({ ...singles, "the tarball": tarball }))("%s", ([, path]) => {
  const data = new Uint8Array(readFileSync(path));

  test("passes publint", async () => {
    const { messages } = await publint({ pack: { tarball: data.buffer }, level: "warning" });
    expect(messages).toEqual([]);
  });

  test("passes are-the-types-wrong, as a package of ES modules only", async () => {
    const { types, problems } = await checkPackage(createPackageFromTarballData(data));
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

/** Every subpath loads in both ways, the command and its generator run, and YAML is read as in the checkout. */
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

  const chart = join(root, "examples/demo/chart");
  expect(await run(project, "node_modules/.bin/longshore", "types", "chart", chart)).toContain("Values");

  await writeFile(join(project, "kubeconfig"), MERGING_KUBECONFIG);
  const connect = `import { connectCluster } from "longshore/kube";
    const cluster = await connectCluster({ kubeconfig: "kubeconfig" });
    console.log(cluster.namespace);
    await cluster.close();`;
  expect(await run(project, process.execPath, "--input-type=module", "--eval", connect)).toBe("retail\n");
}

const USING_PLUGINS = `
  import { createStack, isLongshoreError, isSecret, keyCipher, memoryState, reveal, secret } from "longshore";
  import { acme } from "longshore-plugin-acme";
  import { vault } from "longshore-plugin-vault";
  const login = { host: "registry.example", username: "ci", password: secret("unused") };
  const plugins = [acme({ team: "shop", flags: "flags", registry: login }), vault()];
  const stack = createStack({ name: "shop", plugins, state: memoryState(), cipher: keyCipher("key") });
  const up = (password) =>
    stack.up(async ({ acme, vault }) => {
      await acme.flag("beta", { name: "beta" });
      return vault.token(password, { password: secret(password) });
    });
  const { outputs, changes } = await up("right");
  const [{ error }] = await up("wrong").catch(({ details }) => details.failures);
  console.log(changes.map(({ address }) => address).join(), isSecret(outputs.token), reveal(outputs.token), isLongshoreError(error, "VAULT_DENIED"));`;

/** Both plugins run, and secrets and errors cross between them and the engine, whichever copy of core made them. */
async function expectPlugins(project) {
  expect(await run(project, process.execPath, "--input-type=module", "--eval", USING_PLUGINS)).toBe(
    "acme.flag:beta,vault.token:right true issued true\n",
  );
}

// It imports one subpath, and its inferred types come from other packages.
const LIBRARY = `
  import { kubernetes, type ReleaseInput } from "longshore/deployer";
  export const plugin = () => kubernetes();
  export const fieldsOf = (input: ReleaseInput) => ({ ...input });
  export const optionsOf = (options: Parameters<typeof kubernetes>[0]) => ({ ...options });`;

async function expectDeclarations(project, options, core = "longshore/core") {
  await writeFiles(project, { "library/index.ts": LIBRARY });
  await compile(project, "library", { ...options, skipLibCheck: true, outDir: "../library-out" });
  const declarations = readFileSync(join(project, "library-out/index.d.ts"), "utf8");
  const imported = new Set([...declarations.matchAll(/import\("(.+?)"\)/g)].map(([, name]) => name));
  expect(imported).toContain(core);
  expect([...subpaths, core]).toEqual(expect.arrayContaining([...imported]));
}
const BUNDLER = { module: "esnext", moduleResolution: "bundler" };

/** The installed `dist` has the JavaScript that the other tests ran, byte for byte. */
function expectSameCode(dist) {
  const javaScriptIn = (folder) =>
    readdirSync(folder, { recursive: true })
      .filter((file) => file.endsWith(".js") && !file.startsWith("node_modules"))
      .sort()
      .map((file) => [file, readFileSync(join(folder, file), "utf8")]);
  for (const pkg of packages) {
    const installed = pkg === umbrella ? dist : join(dist, "node_modules", pkg.manifest.name, "dist");
    expect(javaScriptIn(installed)).toEqual(javaScriptIn(join(pkg.dir, "dist")));
  }
}

/** Bundles the demo with esbuild as the manual says, and runs it in a directory with no node_modules above it. */
async function runBundled(project) {
  const folder = `${project}-bundle`;
  await build({
    entryPoints: [join(project, "src/main.ts")],
    outfile: join(folder, "main.mjs"),
    bundle: true,
    platform: "node",
    format: "esm",
    banner: {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    },
    external: ["*.node"],
    define: { __dirname: "import.meta.dirname" },
  });
  await cp(join(project, "src/chart"), join(folder, "chart"), { recursive: true });
  return run(folder, process.execPath, "main.mjs");
}

// The second name is for the plugin that asks for `@longshore/core`.
const fromTarball = () => ({ longshore: `file:${tarball}`, "@longshore/core": `file:${tarball}` });
const fromSingles = () => ({ longshore: "*", "@longshore/core": "*" });

describe.concurrent("outside the checkout, and with no helm on the PATH, all works", {
  timeout: 1_200_000,
}, () => {
  test("from a git URL", async () => {
    const project = await projectWith("git", { ...fromTarball(), longshore: gitUrl });
    await npm(project, "install");
    expectSameCode(join(project, "node_modules/longshore/from-git/dist"));
    await expectUmbrella(project);
    await expectPlugins(project);
    await expectDeclarations(project);
    // The declarations are the tarball's, and are checked there.
    expect(await runDemo(project, { skipLibCheck: true })).toMatch(DONE);
    await runTestsIn(project);
  });

  test("from the tarball under npm, which has no script to run", async () => {
    const project = await projectWith("tarball-npm", fromTarball());
    expect(await npm(project, "install")).not.toMatch(/script/i);
    const locked = Object.entries(readJson(join(project, "package-lock.json")).packages);
    expect(locked.filter(([, { hasInstallScript }]) => hasInstallScript)).toEqual([]);
    expectSameCode(join(project, "node_modules/longshore/dist"));
    await expectUmbrella(project);
    await expectPlugins(project);
    await expectDeclarations(project, BUNDLER);
    expect(await runDemo(project)).toMatch(DONE);
    await runTestsIn(project);
  });

  test("from the tarball under pnpm, which has no script to warn of", async () => {
    const project = await projectWith("tarball-pnpm", fromTarball());
    await pnpm(project, "install", "--prefer-offline", "--config.strict-dep-builds");
    await expectUmbrella(project);
    await expectPlugins(project);
    await expectDeclarations(project);
  });

  test("from single packages under npm", async () => {
    const project = await projectWith("singles-npm", fromSingles(), singles);
    await npm(project, "install", "--ignore-scripts");
    await expectUmbrella(project);
    await expectPlugins(project);
  });

  test("from single packages under pnpm, and bundled with esbuild", async () => {
    const project = await projectWith("singles-pnpm", fromSingles(), singles);
    await pnpm(project, "install", "--prefer-offline");
    await expectUmbrella(project);
    await expectPlugins(project);
    await expectDeclarations(project, BUNDLER, "@longshore/core");
    expect(await runDemo(project)).toMatch(DONE);
    expect(await runBundled(project)).toMatch(DONE);
  });
});

// npm 10 runs `prepare` even then, so this unpacks what npm 11 installs: the committed files that the manifest lists.
test("from a git URL with scripts off, an import and the command say what to do", async () => {
  const project = join(scratch, "git-no-scripts");
  const installed = join(project, "node_modules/longshore");
  const { files, bin } = readJson(join(root, "package.json"));
  await mkdir(installed, { recursive: true });
  await run(repository, "git", "--work-tree", installed, "checkout", "HEAD", "--", "package.json", ...files);
  const advice = /never built\. Install its tarball.* or install again without --ignore-scripts/;
  for (const code of ['import { createStack } from "longshore";', 'require("longshore/kube");'])
    await expect(run(project, process.execPath, "--eval", code)).rejects.toThrow(advice);
  await expect(run(project, join(installed, bin.longshore), "--help")).rejects.toThrow(advice);
});

test("someone who only wants SSH installs no Kubernetes client", async () => {
  const project = await createProject(join(scratch, "ssh"), { "@longshore/ssh-provisioner": "*" }, singles);
  await npm(project, "install", "--ignore-scripts");
  expect(await readdir(join(project, "node_modules/@longshore"))).toEqual([
    "core",
    "ssh-provisioner",
    "waiter",
  ]);
  expect(await readdir(join(project, "node_modules"))).not.toContain("@kubernetes");
});
