import { definePlugin, defineResource } from "@longshore/core";
import { expect, test } from "vitest";
import { createStack, memoryState, type ProgramFor } from "../index.js";

test("an update that recreates is listed as a replacement, and protect refuses it", async () => {
  const calls: string[] = [];
  const note = (call: string) => Promise.resolve(void calls.push(call));
  const disk = defineResource({
    check: (input: { zone: string }) => input,
    create: () => note("create").then(() => ({})),
    diff: ({ zone }, prior) => ({ action: zone === prior.input.zone ? "same" : "update", recreates: true }),
    update: () => note("update").then(() => ({})),
    delete: () => note("delete"),
  });
  const plugins = [definePlugin({ name: "cloud", resources: { disk } })] as const;
  const stack = createStack({ name: "shop", plugins, state: memoryState() });
  const program =
    (zone: string, protect = false): ProgramFor<typeof stack> =>
    ({ cloud }) =>
      cloud.disk("data", { zone }, { protect });

  await stack.up(program("a"));
  expect((await stack.up(program("a", true))).changes).toEqual([]);
  await expect(stack.up(program("b", true))).rejects.toMatchObject({ cause: { code: "STACK_PROTECTED" } });
  expect((await stack.up(program("b"))).changes).toMatchObject([{ action: "replace", paths: ["zone"] }]);
  expect(calls).toEqual(["create", "update"]);
});
