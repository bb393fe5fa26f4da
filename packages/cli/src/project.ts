import { statSync } from "node:fs";
import { resolve } from "node:path";
import { is, LongshoreError, messageOf } from "@longshore/core";
import type { ProgramFor, Stack } from "@longshore/engine";

/** What the user's file exports. */
export interface Project {
  readonly stack: Stack;
  /** Throws if there is none: only `up` and `preview` need it. */
  readonly program: () => ProgramFor<Stack>;
}

const DEFAULT_FILES = ["ts", "mts", "js", "mjs"].map((extension) => `longshore.config.${extension}`);

export const findDefaultFile = (): string | undefined => DEFAULT_FILES.find(isFile);

const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

/** Imports the file. Its types are stripped, and not checked. */
export async function loadProject(given: string | undefined, env: string | undefined): Promise<Project> {
  const file = given ?? findDefaultFile();
  const refuse = (message: string, cause?: unknown) =>
    new LongshoreError("CLI_BAD_FILE", message, { subject: file, cause });
  if (file === undefined) {
    throw refuse(
      `There is no longshore.config.ts in ${process.cwd()}. Write one that exports "stack" and "program", or name another file.`,
    );
  }
  if (!isFile(file)) throw refuse(`There is no file ${resolve(file)}. Check the path.`);

  const { createJiti } = await import("jiti");
  // No cache on disk: the file may hold secrets, and a preview writes nothing.
  const jiti = createJiti(import.meta.url, { fsCache: false });
  const module = await jiti.import<Record<string, unknown>>(resolve(file)).catch((error: unknown) => {
    throw refuse(`Cannot load ${file}: ${messageOf(error)}`, error);
  });

  const ofEnvironment =
    module.stack === undefined &&
    typeof module.default === "function" &&
    (module.default as (env?: string) => unknown);
  if (env !== undefined && !ofEnvironment) {
    throw refuse(
      `--env has no effect on ${file}. Export a function in place of the stack: export default (env) => ({ stack, program })`,
    );
  }
  const exported = ofEnvironment
    ? await new Promise((resolve) => resolve(ofEnvironment(env))).then(
        (project) => Object(project) as Record<string, unknown>,
        (error: unknown) => {
          const which = env === undefined ? "with no --env" : `for the environment "${env}"`;
          throw refuse(
            `${file} exports no stack, and its default export failed ${which}: ${messageOf(error)}`,
            error,
          );
        },
      )
    : module;

  if (!is.hasMethods(exported.stack, "up", "preview", "resources")) {
    throw refuse(`${file} exports no stack. Add: export const stack = createStack({ … })`);
  }
  return {
    stack: exported.stack as Stack,
    program() {
      const program = exported.program ?? exported.default;
      if (typeof program === "function") return program as ProgramFor<Stack>;
      throw refuse(
        `${file} exports no program. Add: export const program: ProgramFor<typeof stack> = async (scope) => { … }`,
      );
    },
  };
}
