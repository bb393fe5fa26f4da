import { type Instance, instancesOf } from "../state/records.js";
import type { WorkingCopy } from "../state/working-copy.js";

/**
 * Ranks resources for deletion. A program names no dependencies, so a resource is taken to depend on all that had
 * finished when it was declared. A `mark` is how many those were.
 *
 * Ranks only ever go down, and only for what has finished. That cannot put a resource above a dependant that this
 * run has yet to reach, so the stored order is right wherever the run is killed.
 */
export interface Order {
  mark(): number;
  /** A rank for a new resource. */
  above(mark: number): number;
  /**
   * Lowers what has finished to below a stored rank. Concurrent branches interleave differently from run to run, so an
   * unchanged resource is re-ranked only against ones that changed or ran alone, and an unchanged run writes nothing.
   */
  keepAbove(mark: number, rank: number, changed: boolean): void;
  /** `definite` says that its position is no accident of timing: it changed, or it ran alone. */
  finish(address: string, instance: Instance, definite: boolean): void;
}

// Room for later insertions, so that one new resource does not renumber the rest.
const STEP = 1024;

export function createOrder(state: WorkingCopy): Order {
  const finished: { address: string; instance: Instance; definite: boolean }[] = [];
  // For each mark: the highest rank before it, of all and of the definite.
  const tops = [-Infinity];
  const definiteTops = [-Infinity];
  const top = (list: number[], mark: number) => list[mark] ?? -Infinity;

  function indexTop({ instance, definite }: (typeof finished)[number], index: number): void {
    tops[index + 1] = Math.max(top(tops, index), instance.rank);
    definiteTops[index + 1] = Math.max(top(definiteTops, index), definite ? instance.rank : -Infinity);
  }

  function lowestRank(): number {
    const instances = [...state.records.values()].flatMap(instancesOf);
    return instances.reduce((lowest, { rank }) => Math.min(lowest, rank), 0);
  }

  const ranksOf = (from: number, mark: number) =>
    [...new Set(finished.slice(from, mark).map(({ instance }) => instance.rank))].sort((a, b) => a - b);

  function lower(mark: number, ceiling: number): void {
    // All before `from` are low enough already, so the cost is in what moves and not in the size of the stack.
    let from = mark;
    while (top(tops, from) >= ceiling) from--;
    const ranks = ranksOf(from, mark);
    let moving = ranks.filter((rank) => rank >= ceiling);
    let floor = Math.max(top(tops, from), ranks[ranks.length - moving.length - 1] ?? -Infinity);
    if (floor === -Infinity || ceiling - floor <= moving.length) {
      // No room between: all go to the bottom, leaving room for every resource that may follow.
      from = 0;
      moving = ranksOf(from, mark);
      floor = lowestRank() - (moving.length + state.records.size + 1) * STEP;
    }
    const step = Math.min(STEP, Math.floor((ceiling - floor) / (moving.length + 1)));
    const moves = new Map(moving.map((rank, index) => [rank, floor + step * (index + 1)]));
    finished.slice(from).forEach((entry, offset) => {
      const rank = from + offset < mark ? moves.get(entry.instance.rank) : undefined;
      if (rank !== undefined) {
        entry.instance.rank = rank;
        state.touch(entry.address);
      }
      indexTop(entry, from + offset);
    });
  }

  return {
    mark: () => finished.length,
    above: (mark) => (mark === 0 ? 0 : top(tops, mark) + STEP),
    keepAbove(mark, rank, changed) {
      if (top(changed ? tops : definiteTops, mark) >= rank) lower(mark, rank);
    },
    finish(address, instance, definite) {
      const entry = { address, instance, definite };
      indexTop(entry, finished.push(entry) - 1);
    },
  };
}
