import { join } from "node:path";
import ts from "typescript";
import type { createProject } from "./project.js";

/** Type-checks code in a project. Declaration files are parsed once. */
export function createCompiler({ dir, write }: ReturnType<typeof createProject>) {
  const options = {
    strict: true,
    declaration: true,
    module: ts.ModuleKind.NodeNext,
    types: [],
    lib: ["lib.es2023.d.ts"],
  };
  const host = ts.createCompilerHost(options);
  const { getSourceFile } = host;
  const libraries = new Map<string, ts.SourceFile | undefined>();
  host.getSourceFile = (path, ...rest) => {
    if (!path.endsWith(".d.ts") || !libraries.has(path)) libraries.set(path, getSourceFile(path, ...rest));
    return libraries.get(path);
  };

  /** The lines that do not compile, of generated `types` and of `lines` that import them from `./types.js`. */
  function refused(types: string, lines: string[]): string[] {
    write(".", { "types.ts": types, "use.ts": lines.join("\n") });
    const files = [join(dir, "types.ts"), join(dir, "use.ts")];
    const program = ts.createProgram(files, options, host);
    const errors = files
      .map((file) => program.getSourceFile(file))
      .flatMap((file) => [
        ...program.getSyntacticDiagnostics(file),
        ...program.getSemanticDiagnostics(file),
        ...program.getDeclarationDiagnostics(file),
      ]);
    const lineOf = ({ file, start }) => file.text.split("\n")[file.getLineAndCharacterOfPosition(start).line];
    return [...new Set(errors.map(lineOf))];
  }

  return { refused };
}
