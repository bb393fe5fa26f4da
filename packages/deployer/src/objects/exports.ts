import { type Json, LongshoreError, secret } from "@longshore/core";
import { isRecord, joinPath, mapValues, sameValue } from "@longshore/core/internal";
import { describeObject, type LiveObject, type ObjectRef, secretData } from "@longshore/kube";
import { compileJsonPath } from "@longshore/readiness/internal";
import { waitUntil } from "@longshore/waiter";
import type { ExportSpec, ExportValues } from "../spec/exports.js";
import type { ObjectContext } from "./context.js";
import { explainTimeout, withTimeoutAdvice } from "./errors.js";
import { isSecretKind } from "./kinds.js";

/** An exported value in the clear, as it is stored. */
export interface StoredExport {
  value: Json;
  secret?: true;
}

export type StoredExports = Record<string, StoredExport>;

type Selector = Pick<ExportSpec, "path" | "type">;

/** Wraps the secret ones for a program. */
export function toExportValues(stored: StoredExports = {}): ExportValues {
  return Object.fromEntries(
    Object.entries(stored).map(([key, one]) => [key, one.secret ? secret(one.value) : one.value]),
  );
}

/** Reads an export from a document of `.Values`, `.Release` and `.Chart`. It is secret if it reads one of `secretPaths`. */
export async function exportFromValues(
  key: string,
  spec: ExportSpec,
  document: object,
  secretPaths: ReadonlySet<string>,
): Promise<StoredExport> {
  const found = await readExport(key, spec, document, secretPaths);
  if (found) return found;
  throw exportError(
    key,
    `${spec.path} matches nothing. A path without from starts with .Values, .Release or .Chart.`,
  );
}

type ObjectExportSpec = ExportSpec & { from: ObjectRef };
type SecretPathsOf = (object: LiveObject) => ReadonlySet<string> | undefined;

/** Reads an export from the cluster, and waits for an object or a field that does not exist yet. */
export async function exportFromObject(
  context: Pick<ObjectContext, "cluster" | "signal" | "clock">,
  key: string,
  spec: ObjectExportSpec,
  secretPathsOf?: SecretPathsOf,
): Promise<StoredExport> {
  const { signal, clock } = context;
  let missing = "";

  async function poll(): Promise<StoredExport | undefined> {
    const reading = await readFromObject(context, key, spec, secretPathsOf);
    missing = reading.missing;
    return reading.found;
  }

  try {
    return (await waitUntil(poll, { timeout: Infinity, signal, clock })).value;
  } catch (error) {
    throw withTimeoutAdvice(
      explainTimeout(error, missing && `The export "${key}" is missing: ${missing}.`),
      `Check the path and the object. To skip this wait, remove "${key}" from exports.`,
    );
  }
}

/**
 * Reads an export from the cluster once. Unless it is `found`, `missing` says what is not there. It is secret if it
 * reads a Secret, or one of the fields that `secretPathsOf` gives for the object.
 */
export async function readFromObject(
  { cluster, signal }: Pick<ObjectContext, "cluster" | "signal">,
  key: string,
  spec: ObjectExportSpec,
  secretPathsOf?: SecretPathsOf,
): Promise<{ found: StoredExport | undefined; missing: string }> {
  let missing = "";

  async function get(ref: ObjectRef, path: string): Promise<LiveObject | undefined> {
    const live = await cluster.get(ref, { signal });
    missing = `${describeObject(ref)} ${live ? `has nothing at ${path}` : "does not exist"}`;
    return live && decoded(live);
  }

  async function follow({ path, ...kind }: NonNullable<ExportSpec["via"]>): Promise<ObjectRef | undefined> {
    const live = await get(spec.from, path);
    const found = live && (await select({ path }, live));
    if (found === undefined) return undefined;
    const { name, namespace = spec.from.namespace } = isRecord(found) ? found : { name: found };
    if (typeof name === "string" && typeof (namespace ?? "") === "string")
      return { ...kind, name, namespace: (namespace as string) || spec.from.namespace };
    throw exportError(
      key,
      `${path} of ${describeObject(spec.from)} is not a name or a { name, namespace } reference.`,
    );
  }

  const ref = spec.via ? await follow(spec.via) : spec.from;
  const live = ref && (await get(ref, spec.path));
  const found =
    live &&
    (await readExport(
      key,
      { ...spec, secret: isSecretKind(live) || spec.secret },
      live,
      secretPathsOf?.(live),
    ));
  return { found, missing };
}

async function readExport(
  key: string,
  spec: ExportSpec,
  document: object,
  secretPaths: ReadonlySet<string> = new Set(),
): Promise<StoredExport | undefined> {
  const value = await select(spec, document);
  if (value === undefined) return undefined;
  if (spec.type !== undefined && spec.type !== "list" && typeof value !== spec.type)
    throw exportError(key, `${spec.path} is not a ${spec.type}. Change the export's type, or leave it out.`);
  if (spec.secret) return { value, secret: true };

  // The export reads a secret field exactly if blanking those fields changes it.
  if (secretPaths.size === 0 || sameValue(value, await select(spec, blank(document, secretPaths))))
    return { value };
  // Its declared type promises a plain value.
  if (spec.type) throw exportError(key, `${spec.path} holds a secret. Set secret: true on the export.`);
  return { value, secret: true };
}

function blank(value: unknown, paths: ReadonlySet<string>, path = ""): unknown {
  if (paths.has(path)) return null;
  if (Array.isArray(value)) return value.map((item, index) => blank(item, paths, joinPath(path, index)));
  return isRecord(value) ? mapValues(value, (item, key) => blank(item, paths, joinPath(path, key))) : value;
}

async function select({ path, type }: Selector, document: unknown): Promise<Json | undefined> {
  const matches = (await compileJsonPath(path))(document) as Json[];
  if (type !== "list" || matches.length === 0) return matches[0];
  return matches.length === 1 && Array.isArray(matches[0]) && !/[*?:]|\.\./.test(path)
    ? (matches[0] as Json[])
    : matches;
}

function decoded(live: LiveObject): LiveObject {
  if (!isSecretKind(live) || !live.data) return live;
  const data = Array.from(secretData(live), ([key, bytes]) => [key, Buffer.from(bytes).toString()] as const);
  return { ...live, data: Object.fromEntries(data) };
}

const exportError = (key: string, problem: string) =>
  new LongshoreError("RELEASE_EXPORT_FAILED", `Cannot export "${key}": ${problem}`, { subject: key });
