import { messageOf } from "@longshore/core";
import { invalidChart } from "./limits.js";

/** Whether a path in a chart is left out. */
export type Ignore = (path: string, isFolder: boolean) => boolean;

/** Reads a `.helmignore`. Its patterns are Go's `filepath.Match`, and not Git's. */
export function parseHelmignore(text: string, subject: string): Ignore {
  const rules = [...text.split("\n"), "templates/.?*"]
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      try {
        return parseRule(line);
      } catch (error) {
        throw invalidChart(subject, `its .helmignore has the pattern "${line}" (${messageOf(error)}).`);
      }
    });
  return (path, isFolder) => {
    const name = path.slice(path.lastIndexOf("/") + 1);
    return rules.some((rule) => rule(path, name, isFolder));
  };
}

function parseRule(line: string): (path: string, name: string, isFolder: boolean) => boolean {
  if (line.includes("**")) throw new Error("Helm does not support **");
  const negated = line.startsWith("!");
  const foldersOnly = line.endsWith("/");
  const glob = line.slice(negated ? 1 : 0, foldersOnly ? -1 : undefined);
  const pattern = globToRegExp(glob.replace(/^\//, ""));
  const wholePath = glob.includes("/");
  return (path, name, isFolder) => {
    const matches = (isFolder || !foldersOnly) && pattern.test(wholePath ? path : name);
    // To Helm, "!" takes nothing back: it leaves out whatever does not match.
    return matches !== negated;
  };
}

function globToRegExp(glob: string): RegExp {
  const source = glob.replace(/\[(?:\\.|[^\]])*\]?|\\?./g, (token) => {
    if (token === "*") return "[^/]*";
    if (token === "?") return "[^/]";
    return token.startsWith("[") ? token : token.slice(-1).replace(/[^\w/]/, "\\$&");
  });
  return new RegExp(`^${source}$`);
}
