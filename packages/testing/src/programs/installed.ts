import { access, constants, readdir, realpath, stat } from "node:fs/promises";
import { delimiter, dirname, isAbsolute, resolve } from "node:path";
import { LongshoreError } from "@longshore/core";
import { run } from "../sandbox/process.js";
import { catalog } from "./catalog.js";

/** The variable that overrides a program: `LONGSHORE_KUBE_APISERVER`. */
export const overrideVariable = (name: string): string =>
  `LONGSHORE_${name.toUpperCase().replace(/\W/g, "_")}`;

/** Whether `version` is `wanted` or a release of it: 3.19.0 is of 3 and of 3.19, but not of 3.1. */
export const matchesVersion = (version: string, wanted: string): boolean =>
  `${version}.`.startsWith(`${wanted}.`);

/** Looks for a program in its override, in `LONGSHORE_BIN` and on `PATH`, and installs nothing. */
export async function findInstalled(
  name: string,
  { env = process.env, version }: { env?: NodeJS.ProcessEnv; version?: string } = {},
): Promise<string | undefined> {
  const fits = async (path: string) =>
    version === undefined || matchesVersion(await versionOf(name, path), version);

  const override = env[overrideVariable(name)];
  if (override) {
    if (!(await isExecutable(override))) {
      const message = `${overrideVariable(name)} is ${override}, which is not an executable file. Correct it or unset it.`;
      throw new LongshoreError("TESTING_PROGRAM_MISSING", message, { subject: name });
    }
    if (await fits(override)) return resolve(override);
  }

  const onPath = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  // Debian keeps sshd where only root's PATH looks.
  const system = onPath.includes("/usr/bin") ? ["/usr/sbin"] : [];
  for (const folder of [...(env.LONGSHORE_BIN ? [env.LONGSHORE_BIN] : []), ...onPath, ...system]) {
    const path = resolve(folder, name);
    if (!(await isExecutable(path)) || (name === "kubectl" && (await isDispatcher(path)))) continue;
    if (await fits(path)) return path;
  }
  return undefined;
}

/** The version that a program of the catalog prints, such as `1.34.3`. Empty if it prints none. */
export async function versionOf(name: string, path: string): Promise<string> {
  const command = [path, ...(catalog.get(name)?.versionArgs ?? [])] as const;
  // OpenSSH prints its version, such as 10.5p1, on standard error.
  const output = await run(name === "ssh" ? ["sh", "-c", '"$0" "$@" 2>&1', ...command] : command).catch(
    () => "",
  );
  return /\d+\.\d+[.p]\d+/.exec(output)?.[0] ?? "";
}

/** Whether a path is a file that this user may run. */
export async function isExecutable(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}

/** gcloud's kubectl first asks the current cluster for its version, and then runs one of its siblings. */
async function isDispatcher(path: string): Promise<boolean> {
  const siblings = await readdir(dirname(await realpath(path))).catch(() => []);
  return siblings.some((sibling) => /^kubectl\.1\.\d+$/.test(sibling));
}
