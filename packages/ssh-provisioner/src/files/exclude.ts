import type { FileEntry } from "./entry.js";

export type Excluded = (entry: Pick<FileEntry, "path" | "kind">) => boolean;

/** Matches entries against the lines of a .gitignore. Unlike in git, `./build` means `/build`. */
export async function excluding(patterns: readonly string[] = []): Promise<Excluded> {
  if (patterns.length === 0) return () => false;
  const { default: ignore } = await import("ignore");
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(
    patterns.map((pattern) => pattern.replace(/^(!?)\.\//, "$1/")),
  );
  return ({ path, kind }) => path !== "" && rules.ignores(kind === "directory" ? `${path}/` : path);
}
