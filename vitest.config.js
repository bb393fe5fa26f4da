import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";
import { packages, root } from "./scripts/packages.js";

/**
 * `npm test` has just built, so a package that a test imports by name is its build, which Node loads much faster
 * than vitest loads sources. Coverage and a bare `vitest` use the sources throughout.
 */
const [folder, extension] = process.env.npm_lifecycle_event === "test" ? ["dist", "js"] : ["src", "ts"];
const alias = packages.flatMap(({ dir, entries }) =>
  entries.map(({ specifier, file }) => ({
    find: new RegExp(`^${specifier}$`),
    replacement: join(dir, folder, `${file}.${extension}`),
  })),
);

const SLOWEST_FIRST = ["cluster", "node", "local"];

/**
 * Starts slow files first, so that none runs alone at the end. A fresh checkout has no timings, and vitest goes by
 * size, but the files outside packages/ are small and slow.
 */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const byProject = ({ project }) => SLOWEST_FIRST.indexOf(project.name);
    const byPlace = ({ moduleId }) => Number(moduleId.startsWith(join(root, "packages")));
    return (await super.sort(files)).sort((a, b) => byProject(a) - byProject(b) || byPlace(a) - byPlace(b));
  }
}

const project = (name, test, groupOrder = 2) => ({
  extends: true,
  test: { name, sequence: { groupOrder }, ...test },
});

export default defineConfig({
  resolve: { alias },
  test: {
    // These only end a hang. A busy machine can make a test several times slower than it is alone.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxWorkers: 4,
    server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
    sequence: { sequencer: SlowFirst },
    coverage: {
      include: ["packages/*/src/**/*.ts"],
      exclude: ["**/*.test-d.ts", "packages/longshore/**"],
      reporter: [["text", { skipFull: true }], "html"],
      reportOnFailure: true,
    },
    projects: [
      project("local", {
        include: ["**/*.test.ts"],
        exclude: ["**/*.{cluster,node,package}.test.ts", "**/node_modules/**"],
      }),
      project("cluster", { include: ["**/*.cluster.test.ts"], globalSetup: "test/simulated-cluster.ts" }),
      project("node", { include: ["**/*.node.test.ts"], globalSetup: "test/real-cluster.ts" }),
      // The installs take all the CPU there is, so they finish before any test that waits for a server starts.
      project("package", { include: ["test/*.package.test.ts"] }, 1),
    ],
  },
});
