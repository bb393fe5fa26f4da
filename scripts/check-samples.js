// Type-checks every code sample of the docs as a module of its own, against the built packages.
import { join } from "node:path";
import ts from "typescript";
import { root } from "./packages.js";
import { samples } from "./samples.js";

// They exist only in memory, but beside the examples, so that they can import what those can.
// Each page has a folder, in which a sample that names its file can be imported by the page's other samples.
const files = new Map(
  samples
    .filter(({ language, quotes }) => ["ts", "typescript"].includes(language) && !quotes)
    .map((sample) => [
      join(root, "examples/samples", sample.page, sample.file ?? `${sample.line}.ts`),
      sample,
    ]),
);
const { options } = ts.convertCompilerOptionsFromJson(
  {
    strict: true,
    target: "es2023",
    lib: ["es2023"],
    module: "nodenext",
    moduleDetection: "force",
    types: ["node"],
    skipLibCheck: true,
    noEmit: true,
  },
  root,
);
const host = ts.createCompilerHost(options);
host.readFile = (path) => files.get(path)?.code ?? ts.sys.readFile(path);
host.fileExists = (path) => files.has(path) || ts.sys.fileExists(path);
host.directoryExists = (path) =>
  ts.sys.directoryExists(path) || [...files.keys()].some((file) => file.startsWith(`${path}/`));

for (const { file, start, messageText } of ts.getPreEmitDiagnostics(
  ts.createProgram([...files.keys()], options, host),
)) {
  const sample = files.get(file?.fileName);
  const place = sample
    ? `${sample.page}:${sample.line + 1 + file.getLineAndCharacterOfPosition(start).line}`
    : file?.fileName;
  console.error(`${place}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
  process.exitCode = 1;
}
console.log(`Checked ${files.size} samples.`);
