import { expect, test } from "vitest";
import { assess, type Verdict } from "../src/index.js";

/** An object of any shape. */
export interface Sample {
  apiVersion: string;
  kind: string;
  metadata: Record<string, unknown>;
  [field: string]: unknown;
}

/** Makes objects of one kind, at generation 2. */
export const kindOf =
  (apiVersion: string, kind: string, usualSpec: object = {}) =>
  (status?: unknown, spec: object = {}, metadata: object = {}): Sample => ({
    apiVersion,
    kind,
    metadata: { name: "web", namespace: "shop", generation: 2, ...metadata },
    spec: { ...usualSpec, ...spec },
    ...(status === undefined ? {} : { status }),
  });

/** A `conditions` field. Each entry is `Type=Status`, then optionally a reason, `@generation` and `: message`. */
export function conditions(...entries: string[]) {
  const parse = (entry: string) => {
    const [, type, status, reason, generation, message] =
      /^(\S+)=(\w+)(?: (\w+))?(?: @(\d+))?(?:: (.*))?$/.exec(entry) ?? [];
    if (!type) throw new Error(`Not a condition: ${entry}`);
    return { type, status, reason, message, observedGeneration: generation && Number(generation) };
  };
  return { conditions: entries.map(parse) };
}

/** What an object shows, the object, its verdict, and a part of the message. */
export type Case = [title: string, object: Sample, status: Verdict["status"], message?: string];

/** One test for each case. */
export function verdicts(cases: Case[]): void {
  for (const [title, object, status, message = ""] of cases) {
    test(`${object.kind} ${title}: ${status}`, () => {
      const verdict = assess(object);
      expect(verdict).toMatchObject({ status, message: expect.stringContaining(message) });
      expect(verdict.reason).toMatch(/^(?!RuleError)\w+$/);
    });
  }
}

/** The metadata of an object whose spec and status were last written at these seconds. */
export const writtenAt = (seconds: { spec: number; status: number }) => ({
  managedFields: Object.entries(seconds).map(([part, second]) => ({
    time: new Date(second * 1000).toISOString(),
    fieldsV1: { [`f:${part}`]: {} },
  })),
});
