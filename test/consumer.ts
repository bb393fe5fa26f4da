import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { cp, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { packages, readJson, root } from "../scripts/packages.js";

const { packageManager, devDependencies } = readJson(join(root, "package.json"));

/** Runs a program with none of the variables through which npm, vitest or this checkout could help it. */
export async function exec(cwd, program, ...args) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(NODE_PATH|VITEST|npm_(package|lifecycle|config_local))/.test(name),
    ),
  );
  try {
    return await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

export const run = async (...command) => (await exec(...command)).stdout;

const printed = ({ stdout, stderr }) => stdout + stderr;

export const pnpm = (cwd, ...args) =>
  exec(cwd, "npx", "--yes", "--prefer-offline", packageManager, ...args).then(printed);
export const npm = (cwd, ...args) =>
  exec(cwd, "npm", ...args, "--prefer-offline", "--no-audit", "--no-fund").then(printed);
export const ourTool = (name) => join(root, "node_modules/.bin", name);

/** The PATH, where each directory that has helm is replaced by a new one in `scratch` that has all its other programs. */
export function pathWithoutHelm(scratch) {
  const folders = process.env.PATH.split(delimiter).map((folder, index) => {
    if (!existsSync(join(folder, "helm"))) return folder;
    const copy = join(scratch, `path-${index}`);
    mkdirSync(copy);
    for (const name of readdirSync(folder))
      if (name !== "helm") symlinkSync(join(folder, name), join(copy, name));
    return copy;
  });
  return folders.join(delimiter);
}

/** Packs every package as it would be published, and gives the tarballs by the packages' names. */
export async function packAll(folder) {
  await pnpm(root, "--filter", "./packages/*", "pack", "--pack-destination", folder);
  return Object.fromEntries(
    packages.map(({ manifest: { name, version } }) => [
      name,
      join(folder, `${name.replace("@", "").replace("/", "-")}-${version}.tgz`),
    ]),
  );
}

/** Packs the package in `folder`, and gives the dependency on its tarball. */
export async function pack(folder) {
  const [{ name, filename }] = JSON.parse(await run(folder, "npm", "pack", "--json"));
  return { [name]: `file:${join(folder, filename)}` };
}

/** Makes a repository of the files as they are now, committed or not, and gives its URL. */
export async function snapshot(repository) {
  await run(root, "git", "init", "--quiet", "--bare", repository);
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const git = (...args) =>
    run(root, "git", "--git-dir", repository, "--work-tree", root, ...identity, ...args);
  await git("add", "--all");
  await git("commit", "--quiet", "--no-gpg-sign", "--message", "Snapshot");
  return `git+file://${repository}`;
}

export async function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), typeof text === "string" ? text : JSON.stringify(text));
  }
  return folder;
}

/** A project outside the checkout. `tarballs` stand in for the registry, where nothing of ours is published. */
export function createProject(folder, dependencies, tarballs = {}) {
  const overrides = Object.fromEntries(
    Object.entries(tarballs).map(([name, path]) => [name, `file:${path}`]),
  );
  const pinned = Object.fromEntries(
    Object.entries(dependencies).map(([name, range]) => [name, overrides[name] ?? range]),
  );
  return writeFiles(folder, {
    "package.json": { private: true, type: "module", dependencies: pinned, overrides, pnpm: { overrides } },
  });
}

export const demoDependencies = { zod: devDependencies.zod, "@types/node": devDependencies["@types/node"] };

/** Compiles the directory `source` of a project into `out`, with declarations. */
export async function compile(project, source, options) {
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    lib: ["es2023", "dom"],
    types: ["node"],
    declaration: true,
    skipDefaultLibCheck: true,
    rootDir: ".",
    outDir: "../out",
    ...options,
  };
  await writeFiles(project, { [`${source}/tsconfig.json`]: { compilerOptions } });
  await run(project, ourTool("tsc"), "--project", source);
}

/** Copies the demo into a project, compiles it with every library's declarations checked too, and runs it. */
export async function runDemo(project, options?) {
  await cp(join(root, "examples/demo"), join(project, "src"), {
    recursive: true,
    filter: (path) => !path.endsWith(".test.ts"),
  });
  await compile(project, "src", options);
  await cp(join(project, "src/chart"), join(project, "out/chart"), { recursive: true });
  return run(project, process.execPath, "out/main.js");
}

const TESTS_OF_AN_INSTALL = [
  "cli/src/run-cli.test.ts",
  "cli/src/commands.test.ts",
  "kube/src/config/rest-config.test.ts",
  "kube/src/config/kubectl.test.ts",
];
const THEIR_HELPERS = [
  ...readdirSync(join(root, "packages/cli/test")).map((file) => `cli/test/${file}`),
  "kube/test/kubeconfigs.ts",
];

/**
 * Runs the tests of the command and of kubeconfig reading against the `longshore` that a project has installed.
 * They are copied there, with no sources beside them. Throws with their report if one fails.
 */
export async function runTestsIn(project) {
  const files = { "kube/src/index.ts": 'export * from "longshore/kube";' };
  for (const file of [...TESTS_OF_AN_INSTALL, ...THEIR_HELPERS]) {
    const text = await readFile(join(root, "packages", file), "utf8");
    files[file] = text.replaceAll('"@longshore/', '"longshore/');
  }
  await writeFiles(project, files);
  await mkdir(join(project, "cli/dist"));
  await symlink(join(project, "node_modules/.bin/longshore"), join(project, "cli/dist/bin.js"));

  // The project has no vitest.config.js, and the defaults are too short for a busy machine.
  const timeouts = ["--testTimeout=120000", "--hookTimeout=180000", "--expect.poll.timeout=60000"];
  await run(project, ourTool("vitest"), "run", "--maxWorkers=1", ...timeouts);
}
