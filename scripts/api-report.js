// Checks each package's public surface against its report in api/. With --write, it updates the reports.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CompilerState, Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { publicPackages as reported, root } from "./packages.js";

const write = process.argv.includes("--write");
const scratch = mkdtempSync(join(tmpdir(), "longshore-api-"));
const entryOf = ({ dir }) => join(dir, "dist/index.d.ts");

const configOf = (pkg) =>
  ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(pkg.dir, "package.json"),
    configObject: {
      projectFolder: pkg.dir,
      mainEntryPointFilePath: entryOf(pkg),
      newlineKind: "lf",
      compiler: { tsconfigFilePath: join(pkg.dir, "tsconfig.json") },
      apiReport: {
        enabled: true,
        reportFileName: pkg.name,
        reportFolder: join(root, "api"),
        reportTempFolder: scratch,
        includeForgottenExports: true,
      },
      messages: {
        compilerMessageReporting: { default: { logLevel: "error" } },
        extractorMessageReporting: { default: { logLevel: "none" } },
        tsdocMessageReporting: { default: { logLevel: "none" } },
      },
    },
  });

const compilerState = CompilerState.create(configOf(reported[0]), {
  additionalEntryPoints: reported.map(entryOf),
});

for (const pkg of reported) {
  const { succeeded } = Extractor.invoke(configOf(pkg), {
    compilerState,
    localBuild: write,
    messageCallback: showProblems,
  });
  const code = readFileSync(join(scratch, `${pkg.name}.api.md`), "utf8").replace(/\/\/.*|"[^"\n]*"/g, "");
  if (!succeeded) fail(`The API of ${pkg.name} differs from its report. If that is meant, run: npm run api`);
  if (/[:<|,=(>] ?any\b(?![(:?])/.test(code)) fail(`The API of ${pkg.name} has an \`any\` in it.`);
  // A library that emits declarations must be able to name every type that it may infer from ours.
  for (const [, name] of code.matchAll(/^(?:interface|class|type) (?!Validators?\b)(\w+)/gm))
    if (!isInlined(pkg, name)) fail(`The API of ${pkg.name} uses the type ${name}, but does not export it.`);
}
rmSync(scratch, { recursive: true });

/** An alias that its own file does not export is written out in full, so it needs no name. */
function isInlined({ dir }, name) {
  const files = readdirSync(join(dir, "dist"), { recursive: true }).filter((file) => file.endsWith(".d.ts"));
  const alias = new RegExp(`^type ${name}\\b`, "m");
  return files.some((file) => alias.test(readFileSync(join(dir, "dist", file), "utf8")));
}

function showProblems(message) {
  message.handled = message.logLevel !== "error";
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}
