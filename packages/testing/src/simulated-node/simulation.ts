import { type Duration, invalidInput, is, messageOf, parseDuration } from "@longshore/core";
import { containersOf, type Pod } from "./pod.js";

const FAULTS = ["pull", "crash", "oom", "hang"] as const;

/** How one container of a pod behaves on the simulated node. */
export interface Simulation {
  /**
   * `pull`: its image is not found. `crash`: it exits at once. `oom`: it is killed for lack of memory.
   * `hang`: it runs, but never becomes ready and never ends.
   */
  fault?: "pull" | "crash" | "oom" | "hang";
  /** The container concerned, which may be an init container. Default: the first of `containers`. */
  container?: string;
  /** What `crash` exits with. Default: 1. */
  exitCode?: number;
  /** What its log holds. */
  log?: string;
  /** How long it runs before it becomes ready, completes or crashes. Default: 0. */
  delay?: Duration;
}

const ANNOTATIONS = {
  fault: "longshore.dev/simulate",
  container: "longshore.dev/simulate-container",
  exitCode: "longshore.dev/simulate-exit-code",
  log: "longshore.dev/simulate-log",
  delay: "longshore.dev/simulate-delay",
} as const;

const SIMULATION = is.object({
  fault: is.oneOf(...FAULTS),
  container: is.nonEmptyString,
  exitCode: is.refined<number>(is.positiveInteger, (code) => code > 255 && "expected at most 255"),
  log: is.rule((value) => typeof value === "string", "a string"),
  delay: is.duration,
} satisfies is.Validators<Simulation>);

/** The annotations that make a pod behave so on the simulated node. */
export function simulate(simulation: Simulation): Record<string, string> {
  is.assert("simulate", simulation, SIMULATION);
  return Object.fromEntries(
    Object.entries(ANNOTATIONS).flatMap(([key, annotation]) => {
      const value = simulation[key as keyof Simulation];
      return value === undefined ? [] : [[annotation, String(value)]];
    }),
  );
}

/** What a pod's annotations and images ask of one container. `invalid` says why they make no sense. */
export function readSimulation(pod: Pod, name: string): Simulation & { invalid?: string } {
  const containers = containersOf(pod);
  const named = (wanted: string) => containers.find((container) => container.name === wanted);
  // For charts that take an image but no annotations.
  if (named(name)?.image.endsWith(":missing")) return { fault: "pull" };
  try {
    const { container = containers[0]?.name ?? "", ...simulation } = read(pod.metadata.annotations ?? {});
    if (!named(container)) throw refuse(ANNOTATIONS.container, `the pod has no container "${container}"`);
    return container === name ? simulation : {};
  } catch (error) {
    return { invalid: messageOf(error) };
  }
}

const refuse = (path: string, message: string) => invalidInput("the simulated node", [{ path, message }]);

function read(annotations: Partial<Record<string, string>>): Simulation {
  const {
    [ANNOTATIONS.fault]: asked,
    [ANNOTATIONS.exitCode]: code = "1",
    [ANNOTATIONS.delay]: delay = "0",
  } = annotations;
  const fault = FAULTS.find((known) => known === asked);
  if (asked && !fault)
    throw refuse(ANNOTATIONS.fault, `expected one of ${FAULTS.join(", ")}, got "${asked}"`);
  if (!/^[1-9]\d*$/.test(code) || Number(code) > 255) throw refuse(ANNOTATIONS.exitCode, "expected 1 to 255");
  return {
    fault,
    container: annotations[ANNOTATIONS.container],
    exitCode: Number(code),
    log: annotations[ANNOTATIONS.log],
    delay: parseDuration(Number.isNaN(Number(delay)) ? delay : Number(delay)),
  };
}
