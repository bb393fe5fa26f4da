/** What an object's state amounts to. */
export interface Verdict {
  /**
   * - `ready`: what was asked for holds.
   * - `pending`: not yet, and nothing is known to be wrong.
   * - `stuck`: something is broken, but may heal.
   * - `failed`: final, until someone changes the object.
   */
  status: "ready" | "pending" | "stuck" | "failed";
  /** One word for programs, such as `Updating`. It is the controller's own reason where there is one. */
  reason: string;
  /** For people, such as "2 of 3 replicas updated". */
  message: string;
  /** There was nothing reliable to assess, as with a stale status, so the opposite check does not hold either. */
  inconclusive?: true;
}

const verdictOf =
  (status: Verdict["status"]) =>
  (reason: string, message: string): Verdict => ({ status, reason, message });

export const ready = verdictOf("ready");
export const pending = verdictOf("pending");
export const stuck = verdictOf("stuck");
export const failed = verdictOf("failed");

export const inconclusive = (reason: string, message: string): Verdict => ({
  ...pending(reason, message),
  inconclusive: true,
});

export const noStatus = (): Verdict => inconclusive("NoStatus", "its controller has not reported on it yet");

const bestFirst: unknown[] = ["ready", "pending", "stuck", "failed"];

/** Whether a value from a caller's code is a verdict. */
export function isVerdict(value: unknown): value is Verdict {
  const { status, reason, message } = (value ?? {}) as Record<string, unknown>;
  return bestFirst.includes(status) && typeof reason === "string" && typeof message === "string";
}

const rank = (verdict: Verdict) => bestFirst.indexOf(verdict.status);

/** The first of the verdicts that are furthest from ready. */
export function worst(verdicts: readonly [Verdict, ...(Verdict | undefined)[]]): Verdict;
export function worst(verdicts: readonly (Verdict | undefined)[]): Verdict | undefined;
export function worst(verdicts: readonly (Verdict | undefined)[]): Verdict | undefined {
  return verdicts.reduce((a, b) => (b && (!a || rank(b) > rank(a)) ? b : a), undefined);
}

/** The first of the verdicts that are nearest to ready. */
export function best(verdicts: readonly Verdict[]): Verdict | undefined {
  return verdicts.reduce<Verdict | undefined>((a, b) => (!a || rank(b) < rank(a) ? b : a), undefined);
}
