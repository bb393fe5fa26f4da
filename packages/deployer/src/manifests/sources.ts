// Where manifests are read from: files, directories, globs, URLs and Kustomize.
import { execFile } from "node:child_process";
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, mapConcurrent, throwIfAborted } from "@longshore/core/internal";
import { decodeText, MAX_TEXT_BYTES, readText, unreadable } from "@longshore/yaml/text";

/** The YAML or JSON of one source, and its name in errors. */
export interface ManifestText {
  file: string;
  text: string;
}

const OPEN_FILES = 16;
const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export const isUrl = (source: string): boolean => /^https?:\/\/\S+$/i.test(source);

/** Reads a URL, a file, a directory or a glob. A path that exists is never taken for a glob. */
export async function readLocation(location: string, signal?: AbortSignal): Promise<ManifestText[]> {
  if (isUrl(location)) return [await download(location, signal)];
  const stats = await stat(location).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT" || !/[*?[{]/.test(location)) throw unreadable(location, error);
  });
  if (stats?.isDirectory()) return readFolder(location, false, signal);
  return readFiles(stats ? [location] : await expandGlob(location), signal);
}

/** Reads a directory's manifests in order of name, or builds it if it has a kustomization. */
export async function readFolder(
  folder: string,
  recursive: boolean,
  signal?: AbortSignal,
): Promise<ManifestText[]> {
  if ((await entriesOf(folder)).some(({ name }) => KUSTOMIZATIONS.includes(name)))
    return [await kustomize(folder, signal)];
  const files = await findManifests(folder, recursive);
  if (files.length > 0) return readFiles(files, signal);
  // Going on with no objects would prune the whole release.
  const advice = recursive ? "" : " To look in its subdirectories, give { folder, recursive: true }.";
  throw sourceError(folder, `The directory ${folder} has no .yaml, .yml or .json files.${advice}`);
}

function readFiles(files: readonly string[], signal?: AbortSignal): Promise<ManifestText[]> {
  return mapConcurrent(files, OPEN_FILES, async (file) => ({ file, text: await readText(file, signal) }));
}

const entriesOf = (folder: string) =>
  readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
    throw unreadable(folder, error);
  });

async function findManifests(folder: string, recursive: boolean): Promise<string[]> {
  const found = [];
  for (const entry of (await entriesOf(folder)).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    // Hidden entries are editors' locks, macOS's `._` files, `.git`, and the `..data` of a mounted ConfigMap.
    if (entry.name.startsWith(".")) continue;
    if (!entry.isDirectory() && /\.(ya?ml|json)$/i.test(path)) found.push([path]);
    else if (entry.isDirectory() && recursive) found.push(await findManifests(path, true));
  }
  return found.flat();
}

async function expandGlob(pattern: string): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const files = await glob(pattern, { expandDirectories: false, absolute: pattern === resolve(pattern) });
  if (files.length > 0) return files.sort();
  throw sourceError(pattern, `No file matches ${pattern}. A relative pattern starts at ${process.cwd()}.`);
}

async function download(url: string, signal?: AbortSignal): Promise<ManifestText> {
  const { createHttpClient, showUrl } = await import("@longshore/net");
  // A login or a query may be a credential.
  const file = URL.canParse(url) ? showUrl(new URL(url)) : "the URL of a manifest";
  const http = createHttpClient();
  try {
    const { body } = await http.get(url, { signal, maxSize: MAX_TEXT_BYTES });
    return { file, text: decodeText(body, file) };
  } catch (error) {
    throwIfAborted(signal);
    if (!isLongshoreError(error) || error.code.startsWith("MANIFEST_")) throw error;
    throw sourceError(file, `Cannot download ${file}: ${error.message}`, error);
  } finally {
    await http.close();
  }
}

async function kustomize(folder: string, signal?: AbortSignal): Promise<ManifestText> {
  const file = `${folder} (built by kustomize)`;
  for (const [program, command] of [
    ["kustomize", "build"],
    ["kubectl", "kustomize"],
  ] as const) {
    try {
      // An absolute path cannot be mistaken for a flag or a Git URL.
      const { stdout } = await promisify(execFile)(program, [command, resolve(folder)], {
        signal,
        maxBuffer: MAX_TEXT_BYTES,
      });
      return { file, text: decodeText(stdout, file) };
    } catch (error) {
      throwIfAborted(signal);
      if (codeOf(error) === "ENOENT") continue;
      const reason = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
      throw sourceError(folder, `\`${program} ${command}\` failed for ${folder}: ${reason}`);
    }
  }
  throw sourceError(
    folder,
    `${folder} has a kustomization, and neither kustomize nor kubectl is on the PATH to build it. Install one of them.`,
  );
}

function sourceError(subject: string, message: string, cause?: LongshoreError): LongshoreError {
  return new LongshoreError("MANIFEST_UNREADABLE", message, { subject, cause, retryable: cause?.retryable });
}
