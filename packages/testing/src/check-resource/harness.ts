import {
  changedPaths,
  createRedactor,
  type ExtensionPoint,
  isSecret,
  type ResourceContext,
} from "@longshore/core";
import { snapshot, throwIfAborted } from "@longshore/core/internal";
import type { CheckResourceOptions, ResourceViolation } from "./types.js";

/** Calls a resource as the engine would, and collects the violations. */
export interface Harness {
  readonly id: string;
  readonly steps: readonly string[];
  readonly violations: readonly ResourceViolation[];
  /** Names the step that later violations belong to. */
  readonly begin: (step: string) => void;
  readonly violate: (message: string) => void;
  /** Remembers the secrets of an input, which must not come back in the clear. */
  readonly addSecrets: (input: unknown) => void;
  /** Resolves to the answer as state would give it back. */
  readonly call: <T>(method: Method<T>, options?: { interrupted?: boolean }) => Promise<T>;
  /** The same, for a method that must write nothing. */
  readonly ask: <T>(name: string, method: Method<T>) => Promise<T>;
  /** Drops the checkpoint of the last call, as the engine does once a call has succeeded. */
  readonly forgetCheckpoint: () => void;
  /** Looks at the world. The function returned names what has changed since, if anything. */
  readonly watch: () => Promise<() => Promise<string | undefined>>;
}

type Method<T> = (context: ResourceContext) => T | Promise<T>;

export function createHarness(options: Omit<CheckResourceOptions<unknown, never>, "input">): Harness {
  const { id = "checked", contributes = [], signal = new AbortController().signal } = options;
  const steps: string[] = [];
  const violations: ResourceViolation[] = [];
  const redactor = createRedactor();
  /** As the engine would keep it, had the last call not returned. */
  let checkpoint: unknown;

  function violate(text: string): void {
    const [step, message] = [steps.at(-1) ?? "", redactor.text(text)];
    if (!violations.some((known) => known.message === message)) violations.push({ step, message });
  }

  function shows(value: unknown): boolean {
    if (typeof value === "string" || value instanceof Uint8Array) return redactor.contains(value);
    if (typeof value !== "object" || value === null || isSecret(value)) return false;
    return Object.values(value).some(shows);
  }

  async function call<T>(method: Method<T>, { interrupted = false } = {}): Promise<T> {
    throwIfAborted(signal);
    const answer = await method({
      stack: "check-resource",
      id,
      signal,
      interrupted,
      checkpoint: interrupted ? checkpoint : undefined,
      saveCheckpoint: (value) =>
        Promise.resolve(void (checkpoint = snapshot(value, "The checkpoint", "checkpoint"))),
      emit: () => undefined,
      extensions: <V>({ name }: ExtensionPoint<V>) =>
        contributes.filter(({ point }) => point === name).map(({ value }) => value as V),
    });
    const stored = snapshot(answer, "The answer", "answer");
    if (shows(stored)) violate("the answer holds a secret in the clear. Wrap it in secret().");
    return stored;
  }

  async function watch() {
    const look = async () => snapshot(await options.observe?.(), "What observe() gave", "world");
    const before = await look();
    return async () => {
      const paths = changedPaths(before, await look(), "world");
      return paths.length > 0 ? paths.join(", ") : undefined;
    };
  }

  return {
    id,
    steps,
    violations,
    begin: (step) => void steps.push(step),
    violate,
    addSecrets: redactor.add,
    call,
    watch,
    forgetCheckpoint: () => (checkpoint = undefined),
    async ask(name, method) {
      const changes = await watch();
      const answer = await call(method);
      const written = await changes();
      if (written) violate(`${name} must write nothing, since previews call it, but it changed ${written}.`);
      return answer;
    },
  };
}
