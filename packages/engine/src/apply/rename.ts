import { LongshoreError } from "@longshore/core";
import { nameOf, type ResourceName } from "../address.js";
import type { Run } from "../run/run.js";
import type { Declaration } from "../scope.js";
import { instancesOf, isFinished, type ResourceRecord } from "../state/records.js";
import type { Pass } from "./pass.js";

/**
 * Reserves the former addresses of a resource, and gives the one that state holds, if any. Two records of one external
 * resource are refused, since deleting either would take the external resource from the other.
 */
export function formerNameOf(
  { state }: Run,
  { declared, successors }: Pass,
  name: ResourceName,
  declaration: Declaration,
): ResourceName | undefined {
  const { address } = name;
  const refuse = (message: string) => new LongshoreError("STACK_DUPLICATE_ID", message, { subject: address });
  const successor = successors.get(address);
  if (successor) throw refuse(stillDeclared(successor, address));

  let stored: ResourceName | undefined;
  for (const id of formerIds(declaration)) {
    const former = nameOf(name.plugin, name.kind, id);
    const from = former.address;
    if (from === address) continue;
    if (declared.has(from)) throw refuse(stillDeclared(address, from));
    const rival = successors.get(from);
    if (rival) throw refuse(`${address} and ${rival} both have ${from} as their "formerId". Remove one.`);
    successors.set(from, address);
    if (!state.records.has(from)) continue;
    const other = stored?.address ?? (state.records.has(address) && address);
    if (other) {
      throw refuse(
        `${other} cannot take over from ${from}, since state holds both. If they manage one external resource, drop ${other} with "longshore state forget" or stack.forget(). If ${from} is to be deleted, remove the "formerId".`,
      );
    }
    stored = former;
  }
  return stored;
}

/** Each address under which state may hold a declared resource. */
export const addressesOf = ({ address, plugin, kind }: ResourceName, declaration: Declaration): string[] => [
  address,
  ...Array.from(formerIds(declaration), (id) => nameOf(plugin, kind, id).address),
];

function formerIds({ scope, id, options }: Declaration): Iterable<string> {
  const formerId = options?.formerId;
  const inScopes = scope.formerPrefixes.map((prefix) => prefix + id);
  if (formerId === undefined) return inScopes;
  const prefixes = [scope.prefix, ...scope.formerPrefixes];
  return new Set([
    ...inScopes,
    ...(formerId.startsWith("/") ? [formerId.slice(1)] : prefixes.map((prefix) => prefix + formerId)),
  ]);
}

/** The record of a declared resource: its own, the one under its former name, or a new one. */
export function recordFor(
  { state, plugins, emit }: Run,
  name: ResourceName,
  former: ResourceName | undefined,
): ResourceRecord {
  const { address } = name;
  const record = state.records.get(former?.address ?? address) ?? {};
  state.records.set(address, record);
  if (!former) return record;

  // The external resource may be named after the id, so an unfinished creation goes on under the old one.
  for (const instance of instancesOf(record))
    if (!isFinished(instance) && plugins.resource(name)?.identity) instance.id ??= former.id;
  state.records.delete(former.address);
  [former.address, address].forEach(state.touch);
  emit?.({ type: "stack.renamed", subject: address, message: `${former.address} is now ${address}` });
  return record;
}

const stillDeclared = (address: string, from: string) =>
  `${address} cannot take over from ${from}, which the program still declares. Remove one of them, or the "formerId".`;
