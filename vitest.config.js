import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";
import { packages } from "./scripts/packages.js";

/** Tests run the sources. A process that a test spawns runs the build. */
const alias = packages.flatMap(({ dir, entries }) =>
  entries.map(({ specifier, file }) => ({
    find: new RegExp(`^${specifier}$`),
    replacement: join(dir, "src", `${file}.ts`),
  })),
);

/** The install from git takes minutes, so it starts first and does not run alone at the end. */
class InstallFirst extends BaseSequencer {
  async sort(files) {
    const isInstall = (file) => Number(file.project.name === "package");
    return (await super.sort(files)).sort((a, b) => isInstall(b) - isInstall(a));
  }
}

const project = (name, test) => ({ extends: true, test: { name, ...test } });

export default defineConfig({
  resolve: { alias },
  test: {
    testTimeout: 120_000,
    hookTimeout: 180_000,
    maxWorkers: 3,
    sequence: { sequencer: InstallFirst },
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
      project("package", { include: ["test/*.package.test.ts"] }),
    ],
  },
});
