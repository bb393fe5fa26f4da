import { is, secret } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { chartSourceIssues, withoutLogin } from "../charts/index.js";
import { refShapes, specIssues } from "../spec/check.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { concealSource } from "./conceal.js";
import type { Host } from "./host.js";
import type { ReleaseInput } from "./release.js";

/** What state holds of a release's input. */
export type StoredRelease = Omit<ReleaseInput, "transform">;

/** The name of a release that was given none, if its resource's id will do for one. */
export function nameFrom(id: string): string | undefined {
  const name = id.replaceAll("/", "-");
  return refShapes.name(name, "name").length === 0 ? name : undefined;
}

/** Throws `INVALID_INPUT` with every fault. What is secret by its nature comes back wrapped, so that no preview shows it. */
export async function checkRelease({ settings }: Host, input: ReleaseInput): Promise<ReleaseInput> {
  const issues = await specIssues(input as ReleaseSpec, Object.keys(settings.targets ?? {}), ["source"]);
  if (isRecord(input)) {
    if (input.chart !== undefined && !issues.some(({ path }) => path.startsWith("chart")))
      issues.push(...chartSourceIssues(input.chart));
    if (input.transform && input.name === undefined)
      issues.push({ path: "name", message: "is required with a transform" });
    for (const path of ["schedule", "updateOnChangeOnly"]) {
      if (path in input)
        issues.push({ path, message: "is not for a stack, whose runs decide when a release runs" });
    }
  }
  is.throwIfInvalid("a release", issues);

  const { manifests } = input;
  if (manifests !== undefined) return { ...input, manifests: concealSource(manifests) };
  const chart = input.chart && withoutLogin(input.chart);
  if (typeof chart !== "object" || !("credentials" in chart) || !chart.credentials) return input;
  const credentials = Object.entries(chart.credentials).map(([key, value]) => [
    key,
    typeof value === "string" && key !== "username" ? secret(value) : value,
  ]);
  return { ...input, chart: { ...chart, credentials: Object.fromEntries(credentials) as never } };
}
