import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { LongshoreError } from "@longshore/core";

import type { Clock } from "@longshore/waiter";
import { expect, onTestFinished } from "vitest";
import { createRegistryClient, type RegistryClientOptions, type RegistryEvent } from "../src/index.js";
import { digestOf } from "./content.js";

/** A directory that goes with the test. */
export function scratch(): string {
  const dir = mkdtempSync(join(tmpdir(), "longshore-registry-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A client that sees nothing of this machine's logins, proxies or cache, and hardly pauses between attempts. */
export function setUp(options: RegistryClientOptions = {}) {
  const home = scratch();
  const cache = options.cache?.dir ?? join(home, "cache");
  const events: RegistryEvent[] = [];
  const settings: RegistryClientOptions = {
    retry: { backoff: { initial: 1, max: 2 } },
    onEvent: (event) => events.push(event),
    ...options,
    env: { HOME: home, ...options.env },
    cache: { ...options.cache, dir: cache },
  };
  const client = createRegistryClient(settings);
  onTestFinished(() => client.close());
  const warnings = () =>
    events.filter(({ type }) => type === "registry.warning").map(({ message }) => message);
  return { client, settings, home, cache, layout: join(home, "layout"), events, warnings };
}

/** A clock on which every pause is noted and is over at once, so that it can be mixed with real I/O. */
export function hastyClock(): Clock & { pauses: number[]; skip(milliseconds: number): void } {
  let now = 0;
  const pauses: number[] = [];
  const skip = (milliseconds: number) => void (now += milliseconds);
  return {
    pauses,
    skip,
    now: () => now,
    sleep: async (pause) => skip(pauses[pauses.push(Number(pause)) - 1] ?? 0),
  };
}

export async function failure(work: Promise<unknown>): Promise<LongshoreError> {
  const outcome = await work.then(
    () => "no failure",
    (error: unknown) => error,
  );
  if (outcome instanceof LongshoreError) return outcome;
  throw new Error(`Expected a LongshoreError, and got: ${String(outcome)}`, { cause: outcome });
}

/** The digests that have a final name in a layout or a cache. It fails the test if any holds other bytes. */
export function blobsIn(dir: string): string[] {
  const list = (...path: string[]) => (existsSync(join(dir, ...path)) ? readdirSync(join(dir, ...path)) : []);
  const check = (algorithm: string, hex: string) => {
    const digest = digestOf(readFileSync(join(dir, "blobs", algorithm, hex)), algorithm);
    expect(digest).toBe(`${algorithm}:${hex}`);
    return digest;
  };
  return list("blobs")
    .flatMap((algorithm) => list("blobs", algorithm).map((hex) => check(algorithm, hex)))
    .sort();
}

export const pathIn = (dir: string, { digest }: { digest: string }) =>
  join(dir, "blobs", ...digest.split(":"));

export function entriesIn(layout: string): { digest: string; annotations: Record<string, string> }[] {
  return JSON.parse(readFileSync(join(layout, "index.json"), "utf8")).manifests;
}

/** What a peer tool prints. */
export async function tool(name: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  // Most test files need no tool, and are spared the time that this takes to load.
  const { findProgram } = await import("@longshore/testing");
  const program = name === "tar" ? name : await findProgram(name);
  const options = { env: { PATH: process.env.PATH, HOME: scratch(), ...env } };
  return (await promisify(execFile)(program, args, options)).stdout.trim();
}
