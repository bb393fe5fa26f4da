import { definePlugin, defineResource } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { startRegistry } from "@longshore/testing";
import { expect, onTestFinished, test } from "vitest";
import { setUp } from "../../test/setup.js";
import { registry, registryCredentials } from "../index.js";

test("another plugin borrows the client, with the credentials that the stack contributes", async () => {
  const server = await startRegistry({ auth: "basic" });
  onTestFinished(() => server.stop());
  const { name } = await server.pushImage("app:1");
  const images = registry(setUp().settings);
  const tags = defineResource({
    check: (name: string) => name,
    create: async (name, context) => (await images.connect(context)).tags(name),
  });
  const contributes = [registryCredentials.contribute({ name: "vault", get: () => server.credentials })];
  const plugins = [images, definePlugin({ name: "audit", resources: { tags }, contributes })] as const;
  const stack = createStack({ name: "shop", plugins, state: memoryState() });
  expect((await stack.up(({ audit }) => audit.tags("app", name))).outputs).toEqual(["1"]);
});
