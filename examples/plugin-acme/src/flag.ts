import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { defineResource, LongshoreError } from "longshore";
import { z } from "zod";

const schema = z.strictObject({
  name: z.string().regex(/^[a-z][a-z0-9-]*$/, "expected lower-case letters, digits and dashes"),
  /** The share of users who get the feature. */
  percent: z.int().min(0).max(100).default(100),
});
type Flag = z.output<typeof schema>;

/** A feature flag, kept as a file in `folder`. */
export function flagResource(folder: string) {
  const pathOf = (name: string) => join(folder, name);
  const outputOf = ({ name, percent }: Flag) => ({ path: pathOf(name), percent });

  // Writing and removing are both safe to repeat, as they must be after a run was killed.
  async function write(flag: Flag, mode: "w" | "wx") {
    await mkdir(folder, { recursive: true });
    await writeFile(pathOf(flag.name), `${flag.percent}\n`, { flag: mode });
    return outputOf(flag);
  }
  const remove = ({ name }: Flag) => rm(pathOf(name), { force: true });

  return defineResource({
    check: schema,
    async create(flag, { interrupted }) {
      try {
        // After an interrupted attempt, an existing file is the one that attempt wrote. Otherwise it is not ours.
        return await write(flag, interrupted ? "w" : "wx");
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
        throw new LongshoreError(
          "STACK_ALREADY_EXISTS",
          `There is a flag "${flag.name}" already. Choose another name.`,
        );
      }
    },
    update: (flag) => write(flag, "w"),
    // The name is the file's name, so changing it replaces the flag.
    diff: (flag, { input }) => ({
      action: flag.name !== input.name ? "replace" : flag.percent !== input.percent ? "update" : "same",
    }),
    delete: ({ input }) => remove(input),
    discard: remove,
    plan: (flag) => Promise.resolve(outputOf(flag)),
    async read({ output: { path } }) {
      try {
        return { path, percent: Number(await readFile(path, "utf8")) };
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
        throw error;
      }
    },
  });
}
