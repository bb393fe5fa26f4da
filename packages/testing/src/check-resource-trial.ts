import { changedPaths, type ExtensionPoint, isSecret, type ResourceContext } from "@longshore/core";
import { redact, secretTexts, snapshot, throwIfAborted } from "@longshore/core/internal";
import type { CheckResourceOptions, ResourceViolation } from "./check-resource.js";

/** Calls a resource as the engine would, and keeps the score. */
export interface Trial {
  readonly id: string;
  readonly steps: readonly string[];
  readonly violations: readonly ResourceViolation[];
  /** Names the step that later violations belong to. */
  readonly begin: (step: string) => void;
  readonly violate: (message: string) => void;
  /** Remembers the secrets of an input, which must not come back in the clear. */
  readonly guard: (input: unknown) => void;
  /** Resolves to the answer as state would give it back. */
  readonly call: <T>(method: Method<T>, options?: { interrupted?: boolean }) => Promise<T>;
  /** The same, for a method that must write nothing. */
  readonly ask: <T>(name: string, method: Method<T>) => Promise<T>;
  /** Looks at the world. The function returned names what has changed since, if anything. */
  readonly watch: () => Promise<() => Promise<string | undefined>>;
}

type Method<T> = (context: ResourceContext) => T | Promise<T>;

export function createTrial(options: Omit<CheckResourceOptions<unknown, never>, "input">): Trial {
  const { id = "checked", contributes = [], signal = new AbortController().signal } = options;
  const steps: string[] = [];
  const violations: ResourceViolation[] = [];
  const secrets: string[] = [];

  function violate(text: string): void {
    const [step, message] = [steps.at(-1) ?? "", redact(text, secrets)];
    if (!violations.some((known) => known.message === message)) violations.push({ step, message });
  }

  function shows(value: unknown): boolean {
    if (typeof value === "string") return secrets.some((text) => text !== "" && value.includes(text));
    if (typeof value !== "object" || value === null || isSecret(value)) return false;
    return !(value instanceof Uint8Array) && Object.values(value).some(shows);
  }

  async function call<T>(method: Method<T>, { interrupted = false } = {}): Promise<T> {
    throwIfAborted(signal);
    const answer = await method({
      stack: "check-resource",
      id,
      signal,
      interrupted,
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
    guard: (input) => void secrets.push(...secretTexts(input)),
    call,
    watch,
    async ask(name, method) {
      const changes = await watch();
      const answer = await call(method);
      const written = await changes();
      if (written) violate(`${name} must write nothing, since previews call it, but it changed ${written}.`);
      return answer;
    },
  };
}
