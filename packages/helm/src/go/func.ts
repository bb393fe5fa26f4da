import type { GoMap, Integer, Struct, Value } from "./value.js";

export type MaybePromise<T> = T | Promise<T>;

/** Calls `next` with the value: at once, unless it has to be awaited. */
export const andThen = <T, U>(
  value: MaybePromise<T>,
  next: (value: T) => MaybePromise<U>,
): MaybePromise<U> => (value instanceof Promise ? value.then(next) : next(value));

/** The Go types of parameters, and the form in which a function gets an argument of each. */
interface Parameters {
  any: Value;
  string: string;
  bool: boolean;
  int: number;
  uint32: number;
  float64: number;
  map: GoMap;
  list: Value[];
  "time.Time": Struct;
  "time.Duration": Integer;
  "sprig.certificate": Struct;
  "*semver.Version": Struct;
}

export type Parameter = keyof Parameters;
export type Argument = Parameters[Parameter];
type Arguments<P extends readonly Parameter[]> = { -readonly [I in keyof P]: Parameters[P[I]] };

/** What a function can ask of the render that calls it. It is the function's `this`. */
export interface Caller {
  /** Counts work against the render's limit, and throws once that is reached. A step is about one action.
   * A function that takes long spends before it works, since it cannot pause.
   */
  spend(steps: number): void;
  /** Draws random data or the time. `what` says which, and must not hold a value of the chart's. */
  draw<T extends string>(
    kind: "random" | "clock",
    what: string,
    produce: () => MaybePromise<T>,
  ): MaybePromise<T>;
  include(name: string, data: Value): MaybePromise<string>;
  tpl(source: string, data: Value): MaybePromise<string>;
  lookup(apiVersion: string, kind: string, namespace: string, name: string): MaybePromise<Value>;
}

/** A template function or method. It fails by throwing, and returns a promise only when it has to wait. */
export interface Func {
  readonly parameters: readonly Parameter[];
  /** The type of further arguments, if it is variadic. */
  readonly rest?: Parameter;
  readonly run: (this: Caller, ...args: never[]) => MaybePromise<Value>;
}

export type Functions = Readonly<Record<string, Func>>;

export const func = <const P extends readonly Parameter[]>(
  parameters: P,
  run: (this: Caller, ...args: Arguments<P>) => MaybePromise<Value>,
): Func => ({ parameters, rest: undefined, run: run as unknown as Func["run"] });

export const variadic = <const P extends readonly Parameter[], R extends Parameter>(
  parameters: P,
  rest: R,
  run: (this: Caller, ...args: [...Arguments<P>, ...Parameters[R][]]) => MaybePromise<Value>,
): Func => ({ parameters, rest, run: run as unknown as Func["run"] });

/** A function that reads one string piece by piece, and so costs a step for each `bytesPerStep` of it. */
export const reader = (bytesPerStep: number, read: (bytes: string) => Value): Func =>
  func(["string"], function (bytes) {
    this.spend(bytes.length / bytesPerStep);
    return read(bytes);
  });

/** A method. Its receiver comes before the parameters. */
export const method = <const P extends readonly Parameter[]>(
  parameters: P,
  run: (this: Caller, receiver: never, ...args: Arguments<P>) => MaybePromise<Value>,
): Func => ({ parameters, rest: undefined, run: run as unknown as Func["run"] });

export function methodOf(value: Value, name: string): Func | undefined {
  if (typeof value !== "object" || value === null || !("type" in value)) return undefined;
  const { methods } = value.type;
  return methods && Object.hasOwn(methods, name) ? (methods[name] as Func) : undefined;
}

/** Narrows an argument to the class that its parameter's Go type stands for. */
export function instance<T extends Struct>(type: abstract new (...args: never[]) => T, value: Struct): T {
  if (value instanceof type) return value;
  throw new Error(`unexpected ${value.type.name}`);
}
