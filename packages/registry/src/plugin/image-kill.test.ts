// A kill leaves the disk as it was between two file system calls. So this copies the disk before each call of a
// run, and then destroys the stack from each copy, which reaches every point that real kills hit by chance.
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
// The source, since the mocks below do not reach into a build.
import { createStack, fileState } from "../../../engine/src/index.js";
import { image, layer } from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { scratch, setUp } from "../../test/setup.js";
import { registry } from "../index.js";

const hooks = vi.hoisted(() => ({ beforeCall: (_path: unknown) => {} }));

vi.mock("node:fs/promises", async (original) => {
  const real = await original<Record<string, (...args: unknown[]) => unknown>>();
  // One call at a time, so that no file is renamed or removed while the disk is being copied.
  let previous: Promise<unknown> = Promise.resolve();
  const watched = ["link", "mkdir", "open", "rename", "rm", "rmdir", "writeFile"].map((name) => [
    name,
    (...args: unknown[]) => {
      const call = previous.then(() => {
        hooks.beforeCall(args[name === "link" ? 1 : 0]);
        return real[name]?.(...args);
      });
      previous = call.catch(() => undefined);
      return call;
    },
  ]);
  return { ...real, ...Object.fromEntries(watched) };
});
// The copied locks name this process, which stands for the killed one.
vi.mock("@longshore/lock", async (original) => ({ ...(await original()), holderState: () => "dead" }));

test.for(["layout", "app.tar"])("after any kill, destroy removes all of %s", async (file) => {
  const server = await fakeRegistry();
  const [disk, copies] = [scratch(), scratch()];
  const plugins = [registry(setUp().settings)];
  const stack = createStack({ name: "shop", plugins, state: fileState(disk) });
  const tree = () => readdirSync(disk, { recursive: true }).sort();

  let count = 0;
  let last = "";
  hooks.beforeCall = (path) => {
    if (!String(path).startsWith(disk) || last === (last = tree().join())) return;
    cpSync(disk, join(copies, String(count++)), { recursive: true });
  };
  for (const version of ["created", "updated"]) {
    const name = server.put(image([layer(version)]));
    await stack.up(({ registry }) => registry.image("web", { name, to: join(disk, "new", file) }));
  }
  await stack.destroy();
  hooks.beforeCall = () => {};

  expect(count).toBeGreaterThan(20);
  for (let point = 0; point < count; point++) {
    rmSync(disk, { recursive: true });
    cpSync(join(copies, String(point)), disk, { recursive: true });
    const before = tree();
    await stack.destroy();
    expect(tree(), `from ${before.join(" ")}`).toEqual([]);
  }
});
