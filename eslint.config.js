import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

/** The architecture: each package imports only those in its row. */
const imports = {
  core: [],
  readiness: ["core"],
  waiter: ["core"],
  yaml: ["core"],
  net: ["core", "waiter"],
  registry: ["core", "waiter", "net"],
  "ssh-provisioner": ["core", "waiter"],
  kube: ["core", "waiter", "net", "readiness", "yaml"],
  helm: ["core", "waiter", "net", "registry", "yaml", "net"],
  deployer: ["core", "waiter", "net", "readiness", "kube", "registry", "helm", "yaml"],
  engine: ["core", "waiter"],
  operator: ["core", "waiter", "kube", "engine"],
  testing: ["core", "waiter", "kube"],
  cli: ["core", "engine"],
};
const pure = ["core", "readiness"];
const tests = ["**/*.test.ts", "**/*.test-d.ts", "**/test/**"];

function boundary([name, allowed]) {
  const patterns = [
    {
      regex: `^(longshore($|/)|@longshore/(?!(${allowed.join("|")})($|/)))`,
      message: `${name} may import only: ${allowed.join(", ") || "nothing of ours"}.`,
    },
    { regex: "^\\.\\./.*/(src|dist)/", message: "Import another package by its name." },
  ];
  if (pure.includes(name)) patterns.push({ regex: "^node:", message: `${name} does no I/O.` });
  return {
    files: [`packages/${name}/src/**`],
    ignores: tests,
    rules: { "no-restricted-imports": ["error", { patterns }], "no-console": "error" },
  };
}

export default defineConfig(
  { ignores: ["**/dist/", "**/fixtures/", "api-reference/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.ts"], extends: [ts.configs.recommended] },
  {
    files: ["{packages,examples,bench}/**/*.ts"],
    ignores: tests,
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": "off",
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-unnecessary-condition": ["error", { allowConstantLoopConditions: true }],
    },
  },
  {
    files: ["**/*.ts"],
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  Object.entries(imports).map(boundary),
);
