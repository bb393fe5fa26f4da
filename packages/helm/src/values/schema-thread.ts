// ajv compiles a schema in one synchronous call, which takes seconds for a huge one. On this thread that would stop
// every timer, such as the one that renews an operator's Lease, and `signal` could not end it.
import { once } from "node:events";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import type { Tree } from "./layers.js";

const SCRIPT = `
const { parentPort, workerData: { entry, source, values } } = require("node:worker_threads");
import(entry).then(({ checkSchema }) => checkSchema(source, values)).then((lines) => parentPort.postMessage(lines));`;

/** `checkSchema` in a worker thread. Undefined where none can run it: in a bundle, or without `--allow-worker`. */
export async function checkSchemaInThread(
  source: Uint8Array,
  values: Tree,
  signal: AbortSignal | undefined,
): Promise<string[] | undefined> {
  let worker: Worker;
  try {
    const entry = pathToFileURL(
      createRequire(import.meta.url).resolve("@longshore/helm/internal/schema"),
    ).href;
    worker = new Worker(SCRIPT, { eval: true, execArgv: [], workerData: { entry, source, values } });
  } catch {
    return undefined;
  }
  try {
    const [problems] = (await once(worker, "message", { signal })) as [string[]];
    return problems;
  } finally {
    void worker.on("error", () => undefined).terminate();
  }
}
