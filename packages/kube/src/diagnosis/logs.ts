import { abortable, isLongshoreError } from "@longshore/core";
import { createDeadline } from "@longshore/waiter";
import type { Cluster } from "../cluster.js";
import type { DiagnoseOptions } from "./diagnose.js";
import { oneLine } from "./text.js";

/** A run of a container that has ended. */
export interface ContainerRun {
  pod: { name: string; namespace?: string };
  container: string;
  /** Differs for each run. */
  id: string;
  /** The container is running again, so these logs are the previous ones. */
  restarted: boolean;
}

// The API server fetches logs from the node, which may not answer. The rest of the diagnosis must not wait for that.
const PATIENCE = "3s";
const REMEMBERED_RUNS = 1000;

const remembered = new WeakMap<object, Map<string, Promise<string[]>>>();

/** The last lines that a run wrote. They cannot change, so a diagnosis that is repeated does not ask again. */
export async function lastLines(
  cluster: Pick<Cluster, "logs">,
  run: ContainerRun,
  { logLines = 10, signal, clock }: DiagnoseOptions,
): Promise<string[]> {
  if (logLines === 0) return [];
  const runs = remembered.get(cluster) ?? new Map<string, Promise<string[]>>();
  remembered.set(cluster, runs);
  const key = `${run.id} ${logLines}`;
  const known = runs.get(key);
  if (known) return known;

  const deadline = createDeadline(PATIENCE, { signal, clock });
  const read = async (previous: boolean) => {
    const options = { container: run.container, previous, tailLines: logLines, signal: deadline.signal };
    return linesOf(await abortable(cluster.logs(run.pod, options), deadline.signal));
  };
  // The container may have restarted or ended since we saw it, which changes what "previous" means.
  const other = () => read(!run.restarted);
  const lines = read(run.restarted).then(
    (first) => (first.length > 0 ? first : other().catch(() => [])),
    (error: unknown) => {
      if (deadline.signal.aborted || isLongshoreError(error, "KUBE_FORBIDDEN")) throw error;
      return other();
    },
  );
  const remember = () => {
    runs.set(key, lines);
    const [oldest = key] = runs.keys();
    if (runs.size > REMEMBERED_RUNS) runs.delete(oldest);
  };
  try {
    await lines;
    remember();
    return await lines;
  } catch (error) {
    if (isLongshoreError(error, "KUBE_FORBIDDEN")) remember();
    throw error;
  } finally {
    deadline.close();
  }
}

function linesOf(text: string): string[] {
  // The kubelet sends this, as if it were the log, once the container has been removed.
  if (text.startsWith("unable to retrieve container logs for ")) return [];
  return text
    .split("\n")
    .map((line) => oneLine(line))
    .filter((line) => line !== "");
}
