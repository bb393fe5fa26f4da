// What `longshore render`, `test`, `status`, `history` and `rollback` do for a release of a stack.
import { type CommandResult, invalidInput, LongshoreError, type ResourceContext } from "@longshore/core";
import { describeObject } from "@longshore/kube";
import type { ReleaseStatus } from "../spec/results.js";
import { checkCluster } from "./cluster-identity.js";
import type { PluginContext } from "./context.js";
import {
  locate,
  notOwner,
  open,
  type ReleaseOutput,
  type StoredRelease,
  specOf,
  subjectOf,
  unlessSkipped,
} from "./release.js";

/** One call of a command. */
export interface CommandCall {
  readonly plugin: PluginContext;
  readonly input: StoredRelease;
  readonly output?: ReleaseOutput;
  readonly args: readonly string[];
  readonly context: ResourceContext;
}

/** The stack's own release, which must exist. */
async function openRelease({ plugin, input, output, context }: CommandCall) {
  const location = output ?? (await locate(plugin, input, context));
  await checkCluster(plugin, location.cluster, context.id, context.signal);
  const { status, otherOwner, ...rest } = await open(plugin, location, context, input);
  if (otherOwner !== undefined) throw notOwner(location, otherOwner);
  if (status) return { ...rest, status };
  const subject = subjectOf(location);
  throw new LongshoreError("RELEASE_NOT_FOUND", `The ${subject} does not exist. Run up to deploy it.`, {
    subject,
  });
}

export async function render({ plugin, input, output, context }: CommandCall): Promise<CommandResult> {
  const location = await locate(plugin, input, context, output && { input, output });
  const { deployer, call } = await open(plugin, location, context);
  const rendered = await deployer.render(specOf(plugin, input, location, context), call);
  return { text: rendered.manifest.trimEnd(), data: rendered };
}

export async function test(command: CommandCall): Promise<CommandResult> {
  const { deployer, ref, call } = await openRelease(command);
  const result = await deployer.test(ref, call);
  const text = result.passed.map((hook) => `Passed: ${hook}`).join("\n");
  return { text: text || `The ${subjectOf(ref)} has no tests.`, data: result };
}

export async function status(command: CommandCall): Promise<CommandResult> {
  const { status } = await openRelease(command);
  const { phase, revision, holder, lastError, objects } = status;
  const lines = [
    `${subjectOf(status)}: ${phase}, revision ${revision}`,
    ...objects.map((ref) => `  ${describeObject(ref)}`),
    ...(holder === undefined ? [] : [`Being run by ${holder}`]),
    ...(lastError ? [`Last error, at ${lastError.at}: ${lastError.message}`] : []),
  ];
  return { text: lines.join("\n"), data: status };
}

export async function history(command: CommandCall): Promise<CommandResult> {
  const { history } = (await openRelease(command)).status;
  return { text: historyTable(history), data: history };
}

function historyTable(history: ReleaseStatus["history"]): string {
  const header = ["REVISION", "CREATED", "STATUS", "CHART", "DESCRIPTION"];
  const rows = [
    header,
    ...history.map((one) => [
      String(one.revision),
      one.createdAt,
      one.status,
      one.chart ?? "",
      one.description,
    ]),
  ];
  const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export async function rollback(command: CommandCall): Promise<CommandResult> {
  const [given, extra] = command.args;
  if (extra !== undefined || !/^[1-9]\d*$/.test(given ?? "1"))
    throw invalidInput("rollback", [
      { path: "", message: "expected at most one argument, the number of a revision" },
    ]);
  const { deployer, ref, call } = await openRelease(command);
  const options = {
    ...call,
    skipHelmHooks: command.input.skipHelmHooks,
    revision: given === undefined ? undefined : Number(given),
  };
  const { revision, changes } = unlessSkipped(await deployer.rollback(ref, options));
  const text = `Rolled back ${subjectOf(ref)}, as revision ${revision}. The next up will undo this, unless you change the program to match.`;
  return { text, data: { revision, changes } };
}
