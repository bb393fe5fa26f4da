// A project that exports a function of the environment.
import { createStack, fileState } from "@longshore/engine";

export default async (env) => {
  if (env === undefined) throw new Error("pass --env");
  return {
    stack: createStack({ name: env, plugins: [], state: fileState(".longshore") }),
    program: () => ({ env }),
  };
};
