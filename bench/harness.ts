import { execFile, type ExecFileOptions } from "node:child_process";
import { promisify } from "node:util";

/** One side of a comparison. Only `run` is timed. */
export interface Contestant {
  before?: () => unknown;
  run: () => unknown;
  /** Checks the work, or clears it away. */
  after?: () => unknown;
}

/** The median time of each contestant in milliseconds. They take turns, so that noise falls on all alike. */
export async function compare<Name extends string>(
  contestants: Record<Name, Contestant>,
  rounds = 3,
): Promise<Record<Name, number>> {
  const sides = Object.entries<Contestant>(contestants).map(([name, side]) => ({
    name,
    side,
    times: [] as number[],
  }));
  for (let round = 0; round < rounds; round++) {
    for (const { side, times } of sides) {
      await side.before?.();
      times.push(await time(side.run));
      await side.after?.();
    }
  }
  return Object.fromEntries(sides.map(({ name, times }) => [name, median(times)])) as Record<Name, number>;
}

/** How long `work` takes, in milliseconds. */
export async function time(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** Runs a program to its end and returns what it printed. Rejects if it fails. */
export async function run(
  program: string,
  args: readonly string[],
  options: ExecFileOptions = {},
): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, {
    maxBuffer: 2 ** 30,
    ...options,
    encoding: "utf8",
  });
  return stdout;
}

/** One line of a benchmark's table. */
export interface Row {
  case: string;
  ours: string;
  peer?: string;
  /** The figure that the target is about: a ratio, a count, a size. */
  result: string;
  target?: string;
  met?: boolean;
}

export const ms = (value: number) =>
  value < 1000 ? `${value.toPrecision(3)} ms` : `${(value / 1000).toPrecision(3)} s`;
export const mib = (bytes: number) => `${Math.round(bytes / 2 ** 20)} MiB`;
export const times = (ratio: number) => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`;

/** A row for our speed as a multiple of a peer's, given both times. */
export function speedRow(
  name: string,
  ours: number,
  peer: [name: string, time: number],
  target?: number,
): Row {
  const ratio = peer[1] / ours;
  const goal = target === undefined ? {} : { target: `≥ ${target}×`, met: ratio >= target };
  return { case: name, ours: ms(ours), peer: `${peer[0]} ${ms(peer[1])}`, result: times(ratio), ...goal };
}

const MEMORY_TARGET = 150 * 2 ** 20;

/** A row for the peak memory of a transfer. */
export function memoryRow(title: string, memory: number): Row {
  return {
    case: title,
    ours: mib(memory),
    result: mib(memory),
    target: `< ${mib(MEMORY_TARGET)}`,
    met: memory < MEMORY_TARGET,
  };
}

/** Prints a Markdown table, as it stands in docs/benchmarks.md. */
export function report(title: string, rows: readonly Row[]): void {
  const lines = rows.map((row) => {
    const verdict = row.met === undefined ? "" : row.met ? ": met" : ": **missed**";
    return `| ${[row.case, row.ours, row.peer ?? "", row.result, (row.target ?? "") + verdict].join(" | ")} |`;
  });
  console.log(
    `\n## ${title}\n\n| Case | Longshore | Peer | Result | Target |\n|---|---|---|---|---|\n${lines.join("\n")}`,
  );
}
