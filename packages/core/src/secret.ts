import { isPlainObject } from "./values.js";

const brand = Symbol.for("longshore.secret");
const derivedFrom = Symbol.for("longshore.secret.derivedFrom");

/** What stands in a secret's place wherever one would be shown. */
export const MASK = "[secret]";

/**
 * What a secret gives when it is converted to a string. It prints as {@link MASK}, and ends in an invisible
 * word joiner, by which `is.data` tells it from a `[secret]` that somebody wrote.
 */
export const STRINGIFIED = `${MASK}\u2060`;

/** A value that prints, logs and serialises as `[secret]`, and is encrypted in state. */
export interface Secret<T = string> {
  /** The value itself. */
  reveal(): T;
  /** Derives another secret, such as a config file that holds a password. */
  map<U>(derive: (value: T) => U): Secret<U>;
  toString(): string;
  toJSON(): string;
}

/** An input that is taken in the clear or as a secret. */
export type MaybeSecret<T = string> = T | Secret<T>;

/** As a template tag, builds a string from secrets and plain values: ``secret`PASSWORD=${password}` ``. */
export function secret(strings: TemplateStringsArray, ...values: MaybeSecret<string | number>[]): Secret;
/** Wraps a value so that it stays out of logs, events, errors, diffs and status. */
export function secret<T>(value: MaybeSecret<T>): Secret<T>;
export function secret(value: unknown, ...values: MaybeSecret<string | number>[]): Secret<unknown> {
  if (isSecret(value)) return value;
  if (!Array.isArray(value) || !("raw" in value)) return wrap(value, []);
  return wrap(String.raw({ raw: value }, ...values.map(revealAll)), values.filter(isSecret));
}

function wrap<T>(value: T, sources: readonly unknown[]): Secret<T> {
  // The value lives in this closure, where no inspector or serialiser reaches it.
  const wrapped = {
    [brand]: true,
    [derivedFrom]: sources,
    [Symbol.for("nodejs.util.inspect.custom")]: () => MASK,
    reveal: () => value,
    map<U>(derive: (value: T) => U): Secret<U> {
      const derived: MaybeSecret<U> = derive(value);
      return wrap(reveal(derived), isSecret(derived) ? [wrapped, derived] : [wrapped]);
    },
    toString: () => STRINGIFIED,
    toJSON: () => MASK,
  };
  return Object.freeze(wrapped);
}

/** The secrets that this one was built from, which are masked along with it. */
export const sourcesOf = (derived: Secret<unknown>): unknown => Reflect.get(derived, derivedFrom);

/** Whether `value` is a secret, from this or another installed copy of this package. */
export function isSecret<T = unknown>(value: MaybeSecret<T>): value is Secret<T> {
  return typeof value === "object" && value !== null && brand in value;
}

/** The value of a secret, or a plain value as it is. */
export function reveal<T>(value: MaybeSecret<T>): T {
  return isSecret(value) ? value.reveal() : value;
}

/** A copy of a tree of arrays and plain objects with every secret in it unwrapped. */
export function revealAll(value: unknown): unknown {
  if (isSecret(value)) return revealAll(value.reveal());
  if (Array.isArray(value)) return value.map(revealAll);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, revealAll(item)]));
}
