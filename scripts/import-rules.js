// ESLint rules for the imports inside a package. Imports of types, and dynamic ones, count like any other.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, relative, sep } from "node:path";
import ts from "typescript";

/** The files that a source file imports from its own package. All paths are relative to `src/`. */
function importsOf(file, text) {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
    .map(({ fileName, pos }) => ({ target: posix.join(file, "..", fileName).replace(/\.js$/, ".ts"), pos }));
}

/**
 * Where two paths part: `a/b/x.ts` and `a/c.ts` give `a/b/` and `a/c.ts`. Seen this way every import joins two
 * entries of one folder, so one search finds the cycles between files and those between folders.
 */
function siblings(from, to) {
  const paths = [from, to].map((path) => path.split(/(?<=\/)/));
  const depth = paths[0].findIndex((segment, index) => segment !== paths[1][index]);
  return paths.map((segments) => segments.slice(0, depth + 1).join(""));
}

const graphs = new Map();

/** For each file and folder of a package, the siblings that it imports. It is read once a process. */
function graphOf(src) {
  if (graphs.has(src)) return graphs.get(src);
  const graph = new Map();
  for (const path of readdirSync(src, { recursive: true })) {
    if (!/(?<!\.test|\.test-d)\.ts$/.test(path)) continue;
    const file = path.replaceAll(sep, "/");
    for (const { target } of importsOf(file, readFileSync(join(src, path), "utf8"))) {
      const [from, to] = siblings(file, target);
      graph.set(from, (graph.get(from) ?? new Set()).add(to));
    }
  }
  graphs.set(src, graph);
  return graph;
}

function shortestPath(graph, from, to) {
  const paths = new Map([[from, [from]]]);
  for (const [node, path] of paths) {
    if (node === to) return path;
    for (const next of graph.get(node) ?? []) if (!paths.has(next)) paths.set(next, [...path, next]);
  }
}

/** A rule whose options are `{ src, … }`, and which reports the message that `check` returns for an import. */
const rule = (check) => ({
  meta: { type: "problem", schema: false },
  create: (context) => ({
    Program() {
      const { sourceCode, filename, options } = context;
      const file = relative(options[0].src, filename).replaceAll(sep, "/");
      for (const { target, pos } of importsOf(file, sourceCode.text)) {
        const message = check(...siblings(file, target), options[0]);
        if (message) context.report({ loc: sourceCode.getLocFromIndex(pos), message });
      }
    },
  }),
});

export const importRules = {
  "no-cycle": rule((from, to, { src }) => {
    const back = shortestPath(graphOf(src), to, from);
    return back && `Import cycle: ${[from, ...back].join(" → ")}`;
  }),

  layers: rule((from, to, { layers }) => {
    const folders = [from, to].map((entry) => /^([^/]+)\/$/.exec(entry)?.[1]);
    const unlisted = folders.find((folder) => folder && !layers.includes(folder));
    if (unlisted) return `Add ${unlisted}/ to this package's layers in scripts/architecture.js.`;
    const isUpward = folders.every(Boolean) && layers.indexOf(folders[0]) > layers.indexOf(folders[1]);
    return isUpward && `${from} may not import ${to}, which is above it: ${layers.join(" > ")}.`;
  }),
};
