// How a run goes on past an output that it does not know: in a preview, or for a resource that is not a target.
import {
  holdsPlaceholder,
  isLongshoreError,
  isPlainObject,
  isSecret,
  LongshoreError,
  revealAll,
} from "@longshore/core";
import { own } from "@longshore/core/internal";
import { leavesOf } from "./fields.js";

/** What a program has been given in the place of real outputs. */
export interface Assumptions {
  /** The program has read an assumed value, so all that it declares from now on may rest on that. */
  readonly made: () => boolean;
  /** The program has read an output for which nothing could stand in, or has failed on a placeholder. */
  readonly endedBranch: () => boolean;
  /** Whether an error only ends a branch of the program, and does not fail the run. */
  readonly endsBranch: (error: unknown) => boolean;
  /** Ends the branch that threw, if a placeholder may be why. */
  readonly blamePlaceholder: () => boolean;
  /** Whether a value of an input is, or contains, an assumed value that the program has read. */
  readonly covers: (leaf: unknown) => boolean;
  /** The output that the program gets. Reading a part that is neither `known` nor `assumed` ends the branch. */
  readonly output: (address: string, parts: OutputParts) => unknown;
}

interface OutputParts {
  /** What the resource's `plan` gave. */
  known?: unknown;
  /** `known` was worked out from an assumed input, and so is assumed too. */
  derived?: boolean;
  /** The stored output. */
  assumed?: unknown;
  /** Why the rest is missing. */
  why?: string;
}

export function createAssumptions(): Assumptions {
  const values = new Set<unknown>();
  let made = false;
  let placeholders = false;
  let endedBranch = false;

  function assume<T>(value: T): T {
    made = true;
    placeholders ||= holdsPlaceholder(value);
    for (const leaf of leavesOf(revealAll(value)).values()) values.add(leaf);
    return value;
  }

  const output: Assumptions["output"] = (
    address,
    { known, assumed, derived = false, why = "is not known until it has been applied" },
  ) => {
    const hasParts = (value: unknown) => value === undefined || (isPlainObject(value) && !isSecret(value));
    if (!hasParts(known)) return derived || holdsPlaceholder(known) ? assume(known) : known;
    if (known === undefined && !hasParts(assumed)) return assume(assumed);

    function unknown(key?: string): never {
      made = endedBranch = true;
      const what = key === undefined ? `The whole output of ${address}` : `"${key}" of ${address}`;
      const message = `${what} ${why}, so this branch of the program ends here. Let this error pass, and keep no output from one run for the next.`;
      throw new LongshoreError("STACK_OUTPUT_UNKNOWN", message, { subject: address });
    }

    function read(key: string | symbol): unknown {
      if (typeof key === "symbol") {
        // Tests of a value's type look for symbols, which is not reading an output.
        return assumed === undefined && (key === Symbol.toPrimitive || key === Symbol.iterator)
          ? unknown()
          : undefined;
      }
      const value = own(known, key);
      if (value !== undefined) return derived || holdsPlaceholder(value) ? assume(value) : value;
      // `await` looks for this.
      if (key === "then") return undefined;
      return assumed === undefined ? unknown(key) : assume(own(assumed, key));
    }

    return new Proxy(
      { ...(assumed as object), ...(known as object) },
      {
        get: (parts, key) => read(key) ?? (Reflect.get(parts, key) as unknown),
        has: (_, key) => read(key) !== undefined,
        getOwnPropertyDescriptor: (parts, key) => (read(key), Object.getOwnPropertyDescriptor(parts, key)),
        ownKeys: (parts) => (assumed === undefined ? unknown() : Reflect.ownKeys(parts)),
      },
    );
  };

  return {
    made: () => made,
    endedBranch: () => endedBranch,
    // An output that an earlier preview left in the program must fail this run, or the rest would count as dropped.
    endsBranch: (error) => endedBranch && isUnknownOutput(error),
    blamePlaceholder: () => placeholders && (endedBranch = true),
    covers(leaf) {
      if (!made) return false;
      if (values.has(leaf) || holdsPlaceholder(leaf)) return true;
      if (typeof leaf !== "string") return false;
      const words = leaf.split(/[^\w.]+/);
      return [...values].some((value) =>
        String(value).length < 4
          ? value !== "" && words.includes(String(value))
          : leaf.includes(String(value)),
      );
    },
    output,
  };
}

/** Whether `error` is, or was caused by, the reading of an unknown output. */
export function isUnknownOutput(error: unknown): boolean {
  const chain = new Set([error]);
  for (const link of chain) if (link instanceof Error) chain.add(link.cause);
  return [...chain].some((link) => isLongshoreError(link, "STACK_OUTPUT_UNKNOWN"));
}
