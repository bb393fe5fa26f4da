import { type CommandResult, LongshoreError, type ResourceCommand } from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import { nameOf, parseAddress } from "../address.js";
import type { AnyResource } from "../plugins.js";
import { call } from "../run/call.js";
import { listSome, type Run } from "../run/run.js";
import { instancesOf, isFinished } from "../state/records.js";
import { declareAll } from "./operations.js";
import type { AnyProgram } from "./program.js";

/** A command, and the resource that it is to run on. */
export interface CommandRequest {
  /** All of one name, each for another kind. */
  readonly commands: readonly ResourceCommand[];
  /** An address or an id. It can be left out if only one resource has the command. */
  readonly resource: string | undefined;
  readonly args: readonly string[];
  readonly program: AnyProgram | undefined;
}

/** Tests whether an address is one that the request may mean. */
export function candidatesOf({ commands, resource }: CommandRequest): (address: string) => boolean {
  return (address) => {
    const { plugin, kind, id } = parseAddress(address);
    return (
      commands.some((command) => command.plugin === plugin && command.kind === kind) &&
      [undefined, address, id].includes(resource)
    );
  };
}

/** Runs a plugin's command. The run's targets must be the request's candidates. */
export async function runCommand(
  run: Run,
  { commands, resource, args, program }: CommandRequest,
): Promise<CommandResult> {
  const inputs = new Map<string, unknown>();
  if (program) await declareAll(run, program, { onInput: (address, input) => inputs.set(address, input) });
  const addresses = program ? [...inputs.keys()] : [...run.state.records.keys()].filter(run.isTarget);
  const [address] = addresses;
  if (address === undefined || addresses.length > 1)
    throw noSingleMatch(run.stack, commands, resource, addresses, program !== undefined);

  const name = parseAddress(address);
  const record = run.state.records.get(address) ?? {};
  const instance = instancesOf(record).find(isFinished) ?? record.current;
  const command = commands.find(
    ({ plugin, kind }) => plugin === name.plugin && kind === name.kind,
  ) as ResourceCommand;
  const stored = snapshot(
    { input: program ? inputs.get(address) : instance?.input, output: instance?.output },
    address,
    "resource",
  );
  const subject = { name, resource: run.plugins.resource(name) as AnyResource, record };
  const result = await call(run, subject, { instance }, (context) => command.run(stored, args, context));
  return run.secrets.redactor().data(result);
}

function noSingleMatch(
  stack: string,
  commands: readonly ResourceCommand[],
  wanted: string | undefined,
  matches: string[],
  declared: boolean,
) {
  const kinds = commands
    .map(({ plugin, kind }) => nameOf(plugin, kind, wanted?.replace(/^[^:]*:/, "") ?? "…").address)
    .join(" or ");
  const message =
    matches.length > 1
      ? `Say which resource of stack "${stack}" is meant: ${listSome(matches).join(", ")}.`
      : declared
        ? `The program of stack "${stack}" does not declare ${kinds}, or only after reading the output of a resource that does not exist yet.`
        : `The state of stack "${stack}" does not hold ${kinds}. "longshore state" lists what it holds.`;
  return new LongshoreError("STACK_UNKNOWN_RESOURCE", message, {
    subject: stack,
    details: { addresses: matches },
  });
}
