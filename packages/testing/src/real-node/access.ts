import { readlink } from "node:fs/promises";
import { is, LongshoreError } from "@longshore/core";
import type { RealNodeRecord } from "../node-driver.js";
import { findProgram } from "../programs/find-program.js";
import { pushImage, type TestImage, type TestImageOptions } from "../registry/push-image.js";
import { type Command, run } from "../sandbox/process.js";
import { inSandbox } from "../sandbox/sandbox.js";
import { startRelay } from "./namespaces.js";

/** What a real node offers beside its cluster. */
export interface RealNodeAccess {
  /** An open registry, on plain HTTP, that has the same address on the host and on the node. */
  readonly registry: {
    readonly host: string;
    readonly url: string;
    pushImage(reference: string, options?: TestImageOptions): Promise<TestImage>;
  };
  /** Runs one of this machine's programs on the node's network, where pods and Services can be reached. */
  exec(command: readonly string[], options?: { signal?: AbortSignal }): Promise<string>;
  /** Runs ctr against the node's containerd, in the namespace that the kubelet uses unless `args` name another. */
  ctr(args: readonly string[], options?: { signal?: AbortSignal }): Promise<string>;
  /** Lets the kubelet and the API server reach a port of the host's loopback, at that same address. */
  expose(port: number): Promise<{ stop(): Promise<void> }>;
}

const PORT = is.refined<number>(is.positiveInteger, (port) => port > 65_535 && "expected at most 65535");

/** Accesses a real node from any process. */
export function realNodeAccess(
  { enter, registryHost: host }: RealNodeRecord,
  directory: string,
): RealNodeAccess {
  /** The node is known by a process id, which after its end may be that of a process of the host's. */
  async function inside(): Promise<Command> {
    const pid = enter[enter.indexOf("--target") + 1] ?? "";
    if ((await readlink(`/proc/${pid}/cwd`).catch(() => undefined)) === directory) return enter;
    const message = `The node of ${directory} is not running. Start the cluster again.`;
    throw new LongshoreError("TESTING_COMMAND_FAILED", message, { subject: directory });
  }

  return {
    registry: {
      host,
      url: `http://${host}`,
      pushImage: (reference, image) => pushImage({ host }, reference, image),
    },
    exec: async (command, { signal } = {}) => run([...(await inside()), "--", ...command], { signal }),
    async ctr(args, { signal } = {}) {
      const env = { PATH: process.env.PATH, CONTAINERD_NAMESPACE: "k8s.io" };
      return run([...(await inside()), await findProgram("ctr"), ...args], { env, signal });
    },
    async expose(port) {
      is.throwIfInvalid("expose", PORT(port, "port"));
      const from = await inside();
      return inSandbox({ name: "relay" }, async (sandbox) => {
        const listener = await startRelay(sandbox, { port, from });
        // It ends with the node, and its other half must not outlive it. A failure is left for `stop` to report.
        listener.exited.then(() => sandbox.close()).catch(() => undefined);
        return { stop: () => sandbox.close() };
      });
    },
  };
}
