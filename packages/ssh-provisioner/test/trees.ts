import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { scratch } from "./hosts.js";

/** A name that ends in a slash is a directory, and content that starts with `-> ` is a link. */
export type Tree = Record<string, string | Buffer | [content: string | Buffer, mode: number]>;

export function plant(tree: Tree, root = scratch()): string {
  const entries = Object.entries(tree).map(([name, value]) => {
    const [content, mode] = Array.isArray(value) ? value : [value, undefined];
    return { path: join(root, name), content, mode };
  });
  for (const { path, content } of entries) {
    fs.mkdirSync(path.endsWith("/") ? path : dirname(path), { recursive: true });
    if (typeof content === "string" && content.startsWith("-> ")) fs.symlinkSync(content.slice(3), path);
    else if (!path.endsWith("/")) fs.writeFileSync(path, content);
  }
  for (const { path, mode } of entries.reverse()) if (mode !== undefined) fs.chmodSync(path, mode);
  return root;
}

/** Each path below `root`, with its mode and its content or target. */
export function survey(root: string, prefix = ""): Record<string, string> {
  const entries = unlessGone(() => fs.readdirSync(root)).flatMap((name) =>
    unlessGone(() => surveyEntry(join(root, name), prefix + name)),
  );
  return Object.fromEntries(entries);
}

function surveyEntry(path: string, name: string): [string, string][] {
  const stats = fs.lstatSync(path);
  if (stats.isSymbolicLink()) return [[name, `-> ${fs.readlinkSync(path)}`]];
  if (stats.isDirectory()) return [[`${name}/`, modeOf(path)], ...Object.entries(survey(path, `${name}/`))];
  const data = fs.readFileSync(path);
  const content = data.length > 64 ? createHash("sha256").update(data).digest("hex") : data.toString();
  return [[name, `${modeOf(path)} ${content}`]];
}

/** After a transfer is cut off, the host removes its temporary files while a test may be looking at them. */
function unlessGone<T>(look: () => T[]): T[] {
  try {
    return look();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    return [];
  }
}

export const names = (root: string) => Object.keys(survey(root)).sort();
export const modeOf = (path: string) => (fs.statSync(path).mode & 0o7777).toString(8);
export const read = (...path: string[]) => fs.readFileSync(join(...path), "utf8");
