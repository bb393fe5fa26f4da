import { builtinModules } from "node:module";
import { join } from "node:path";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";
import { architecture } from "./scripts/architecture.js";
import { errorDetailsRule } from "./scripts/error-details-rule.js";
import { importRules } from "./scripts/import-rules.js";

const tests = ["**/*.test.ts", "**/*.test-d.ts", "**/test/**"];

/** Refuses these specifiers in `import`, `export … from` and `import()`. */
const forbid = (...patterns) => ({
  "no-restricted-imports": ["error", { patterns }],
  "no-restricted-syntax": [
    "error",
    ...patterns.map(({ regex, message }) => ({
      selector: `ImportExpression[source.value=/${regex.replaceAll("/", "\\x2f")}/]`,
      message,
    })),
  ],
});

function boundaries([name, { imports, layers, resources, pure }]) {
  const src = join(import.meta.dirname, "packages", name, "src");
  const scope = (globs) => ({ files: globs.map((glob) => `packages/${name}/src/${glob}`), ignores: tests });
  const noIo = `${name} does no I/O.`;
  const patterns = [
    {
      regex: `^(longshore($|/)|@longshore/(?!(${imports.join("|")})($|/)))`,
      message: `${name} may import only: ${imports.join(", ") || "nothing of ours"}.`,
    },
    { regex: "^\\.\\./.*/(src|dist)/", message: "Import another package by its name." },
    // Hashing is computation, so node:crypto is the one built-in module that a pure package may use.
    ...(pure ? [{ regex: `^(node:(?!crypto$)|(${builtinModules.join("|")})$)`, message: noIo }] : []),
  ];
  const internal = {
    regex: "^@longshore/.*/internal$",
    message: "A built-in plugin uses only what a downstream plugin can. Import a public name.",
  };
  const ioGlobals = ["process", "fetch", "WebSocket", "require", "global", "globalThis"];

  return [
    {
      ...scope(["**"]),
      rules: {
        ...forbid(...patterns),
        "no-console": "error",
        "longshore/error-details": "error",
        "longshore/no-cycle": ["error", { src }],
        ...(layers && { "longshore/layers": ["error", { src, layers }] }),
        ...(pure && {
          "no-restricted-globals": ["error", ...ioGlobals.map((name) => ({ name, message: noIo }))],
        }),
      },
    },
    resources ? { ...scope(resources), rules: forbid(...patterns, internal) } : [],
  ];
}

export default defineConfig(
  { ignores: ["**/dist/", "**/fixtures/", "api-reference/", "coverage/"] },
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
  { plugins: { longshore: { rules: { ...importRules, "error-details": errorDetailsRule } } } },
  Object.entries(architecture).map(boundaries),
);
