import { execFile } from "node:child_process";
import { cp, mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { packages, readJson, root } from "../scripts/packages.js";

const { packageManager, devDependencies } = readJson(join(root, "package.json"));

/** Runs a program with none of the variables through which npm, vitest or this checkout could help it. */
export async function run(cwd, program, ...args) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(NODE_PATH|VITEST|npm_(package|lifecycle|config_local))/.test(name),
    ),
  );
  try {
    return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

export const pnpm = (cwd, ...args) => run(cwd, "npx", "--yes", "--prefer-offline", packageManager, ...args);
export const npm = (cwd, ...args) => run(cwd, "npm", ...args, "--prefer-offline", "--no-audit", "--no-fund");
export const ourTool = (name) => join(root, "node_modules/.bin", name);

/** Packs every package as it would be published, and gives the tarballs by the packages' names. */
export async function packAll(folder) {
  await pnpm(root, "--filter", "./packages/*", "pack", "--pack-destination", folder);
  const files = await readdir(folder);
  return Object.fromEntries(
    packages.map(({ manifest: { name, version } }) => [
      name,
      join(
        folder,
        files.find((file) => file === `${name.replace("@", "").replace("/", "-")}-${version}.tgz`),
      ),
    ]),
  );
}

/** A project outside the checkout. `tarballs` stand in for the registry, where nothing of ours is published. */
export async function createProject(folder, dependencies, tarballs = {}) {
  const overrides = Object.fromEntries(
    Object.entries(tarballs).map(([name, path]) => [name, `file:${path}`]),
  );
  const pinned = Object.fromEntries(
    Object.entries(dependencies).map(([name, range]) => [name, overrides[name] ?? range]),
  );
  await mkdir(folder);
  await writeFile(
    join(folder, "package.json"),
    JSON.stringify({ private: true, type: "module", dependencies: pinned, overrides, pnpm: { overrides } }),
  );
  return folder;
}

export const demoDependencies = { zod: devDependencies.zod, "@types/node": devDependencies["@types/node"] };

/** Copies the demo into a project, compiles it with every library's declarations checked too, and runs it. */
export async function runDemo(project) {
  await cp(join(root, "examples/demo"), join(project, "src"), {
    recursive: true,
    filter: (path) => !path.endsWith(".test.ts"),
  });
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    lib: ["es2023", "dom"],
    types: ["node"],
    declaration: true,
    rootDir: "src",
    outDir: "out",
  };
  await writeFile(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, include: ["src"] }));
  await run(project, ourTool("tsc"));
  await cp(join(project, "src/chart"), join(project, "out/chart"), { recursive: true });
  return run(project, process.execPath, "out/main.js");
}
