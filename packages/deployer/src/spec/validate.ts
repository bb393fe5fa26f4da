import { type InputIssue, is, isLongshoreError } from "@longshore/core";
import { isRecord, joinPath, parseFieldPath } from "@longshore/core/internal";
import { checkIssues, compileJsonPath } from "@longshore/readiness/internal";
import { createSchedule } from "@longshore/waiter";
import type { ExportSpec, ExportSpecs } from "./exports.js";
import type {
  ApplyOptions,
  DeletionGroup,
  DeletionOptions,
  ObjectCheck,
  ObjectMatch,
  ObjectOptions,
  ReadinessCheck,
  ReadinessSpec,
  ReleaseRef,
  ReleaseSpec,
} from "./spec.js";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const dnsName = (pattern: string, limit: number, punctuation: string) =>
  is.rule(
    (value) => typeof value === "string" && value.length <= limit && new RegExp(`^${pattern}$`).test(value),
    `at most ${limit} lower-case letters, digits and ${punctuation}, with a letter or digit at each end`,
  );

export const refValidators: is.Validators<ReleaseRef> = {
  name: dnsName(`${LABEL}(\\.${LABEL})*`, 53, '"-" or "."'),
  namespace: dnsName(LABEL, 63, '"-"'),
};

const kind = { apiVersion: is.nonEmptyString, kind: is.nonEmptyString };
const objectRef = is.object(
  { ...kind, name: is.nonEmptyString, namespace: is.nonEmptyString },
  "apiVersion",
  "kind",
  "name",
);
const strings = is.oneOrMany(is.nonEmptyString);
const match = is.object({
  apiVersion: is.nonEmptyString,
  kind: strings,
  name: strings,
  namespace: strings,
} satisfies is.Validators<ObjectMatch>);

export const applyValidators: is.Validators<ApplyOptions> = {
  policy: is.oneOf("manage", "fallback", "keep", "immutable", "ignore"),
  takeOwnership: is.boolean,
  forceConflicts: is.boolean,
  recreate: is.boolean,
  ignoreFields: is.arrayOf(
    is.rule(
      (path) => typeof path === "string" && typeof parseFieldPath(path)?.at(-1) === "string",
      'a path that ends in a key, such as "spec.replicas" or "spec.containers[name=web].image"',
    ),
  ),
};

const objectValidators: is.Validators<ObjectOptions> = {
  ...applyValidators,
  wave: is.integer,
  wait: is.boolean,
  annotateBeforeCreate: is.labels,
  annotateBeforeDelete: is.labels,
  patchBeforeDelete: is.anyObject,
  patchAfterDeployment: is.anyObject,
};

const select: is.Validator = (value, path) =>
  (Array.isArray(value) ? is.arrayOf(match) : is.oneOf("namespaced", "cluster-scoped", "crds", "namespaces"))(
    value,
    path,
  );

const groups = is.arrayOf(
  is.refined<DeletionGroup>(
    is.object(
      {
        select,
        force: is.boolean,
        all: is.boolean,
        target: is.nonEmptyString,
      } satisfies is.Validators<DeletionGroup>,
      "select",
    ),
    (group) =>
      group.all
        ? (typeof group.select === "string" || group.select.some((one) => !one.apiVersion || !one.kind)) &&
          "with all, select must be a list of matches that each have apiVersion and kind"
        : group.target !== undefined && "target needs all, since the release deploys nothing there",
  ),
);

export const deletionValidators: is.Validators<DeletionOptions> = {
  deletionGroups: groups,
  deleteCrds: is.boolean,
  deleteNamespaces: is.boolean,
};

const selection: is.Validator = (value, path) =>
  (typeof value === "string" ? is.nonEmptyString : is.labels)(value, path);
const minCount = is.rule(
  (value) => Number.isSafeInteger(value) && Number(value) >= 0,
  "a non-negative integer",
);

export const objectCheckValidators: is.Validators<ObjectCheck> = {
  objects: is.arrayOf(objectRef),
  selector: is.object(
    { ...kind, namespace: is.nonEmptyString, labels: selection, fields: selection, minCount },
    "apiVersion",
    "kind",
  ),
  until: is.rule(isData, "a check in its JSON form, since it is stored: functions and predicates are not"),
};

export const lacksObjects = (check: ObjectCheck) =>
  !check.objects?.length && !check.selector && "give objects or a selector";

const checkValidators: is.Validators<ReadinessCheck> = {
  ...objectCheckValidators,
  name: is.nonEmptyString,
  disabled: is.boolean,
  target: is.nonEmptyString,
};
const readinessValidators: is.Validators<ReadinessSpec> = {
  default: is.boolean,
  checks: is.arrayOf(is.refined(is.object(checkValidators, "name"), lacksObjects)),
  gracePeriod: is.duration,
  stableFor: is.duration,
};

export const exportValidators: is.Validators<ExportSpec> = {
  path: is.nonEmptyString,
  from: objectRef,
  via: is.object({ ...kind, path: is.nonEmptyString }, "apiVersion", "kind", "path"),
  type: is.oneOf("string", "number", "boolean", "list"),
  secret: is.boolean,
  target: is.nonEmptyString,
};

export const specValidators: is.Validators<ReleaseSpec> = {
  ...refValidators,
  ...applyValidators,
  ...deletionValidators,
  // The loaders check the content of these three, and name the file and line.
  chart: is.anything,
  values: is.anything,
  manifests: is.anything,
  skipSchemaValidation: is.boolean,
  transform: is.func,
  labels: is.labels,
  createNamespace: is.boolean,
  helmRecord: is.boolean,
  crds: is.oneOf("create", "update", "skip"),
  overrides: is.arrayOf(is.object({ ...objectValidators, match }, "match")),
  readiness: (value, path) => (typeof value === "boolean" ? [] : is.object(readinessValidators)(value, path)),
  exports: is.recordOf(
    is.refined<ExportSpec>(
      is.object(exportValidators, "path"),
      (spec) => !spec.from && !!(spec.via ?? spec.target) && "via and target need from",
    ),
  ),
  prune: is.boolean,
  pruneGroups: groups,
  timeout: is.duration,
  historyLimit: is.positiveInteger,
  rollbackOnFailure: is.boolean,
  schedule: is.object({
    cron: is.nonEmptyString,
    timeZone: is.nonEmptyString,
    every: is.duration,
    suspend: is.boolean,
  }),
  updateOnChangeOnly: is.boolean,
};

/** Every validation error of a spec that can be found without reading a file or the cluster. `required` names what it must have. */
export async function specIssues(
  spec: ReleaseSpec,
  targets: readonly string[],
  required: readonly ("name" | "source")[],
  more: Record<string, is.Validator> = {},
): Promise<InputIssue[]> {
  // The other validators would recurse into a cycle.
  const unusable = is.data(spec, "");
  if (unusable.length > 0) return unusable;
  const issues = is.object({ ...specValidators, ...more }, ...required.filter((key) => key === "name"))(
    spec,
    "",
  );
  if (!isRecord(spec)) return issues;
  const report = (path: string, message: string) => issues.push({ path, message });
  const isValid = (key: keyof ReleaseSpec) => !issues.some(({ path }) => path.startsWith(key));
  const { chart, manifests, readiness, schedule } = spec;

  if (
    chart === undefined ? manifests === undefined && required.includes("source") : manifests !== undefined
  ) {
    report("", "give exactly one of chart and manifests");
  }
  if (chart === undefined) {
    for (const key of ["values", "skipSchemaValidation", "crds"] as const)
      if (spec[key] !== undefined) report(key, "needs a chart");
    if (spec.helmRecord) report("helmRecord", "needs a chart");
  }

  const checkTarget = (path: string, { target }: { target?: string }) => {
    if (target !== undefined && !targets.includes(target))
      report(
        joinPath(path, "target"),
        `is not among the deployer's targets (${targets.join(", ") || "it has none"})`,
      );
  };
  for (const key of ["deletionGroups", "pruneGroups"] as const) {
    if (isValid(key)) spec[key]?.forEach((group, index) => checkTarget(joinPath(key, index), group));
  }
  if (isValid("readiness") && typeof readiness === "object") {
    for (const [index, check] of (readiness.checks ?? []).entries()) {
      checkTarget(`readiness.checks[${index}]`, check);
      issues.push(...(await checkIssues(check.until ?? "ready", `readiness.checks[${index}].until`)));
    }
  }
  if (isValid("exports")) {
    for (const [key, one] of Object.entries(spec.exports ?? {})) {
      checkTarget(joinPath("exports", key), one);
      if (!one.from && manifests !== undefined)
        report(joinPath("exports", key), "needs from, since manifests have no values");
    }
    issues.push(...(await exportPathIssues(spec.exports)));
  }
  if (isValid("schedule") && schedule) {
    const { suspend, ...times } = schedule;
    issues.push(...(await nestedIssues(createSchedule(times), "schedule")));
  }
  return issues;
}

/** The errors in the JSONPaths of exports that are otherwise valid. */
export async function exportPathIssues(exports: ExportSpecs = {}): Promise<InputIssue[]> {
  const found = Object.entries(exports).flatMap(([key, { path, via }]) => [
    nestedIssues(compileJsonPath(path), `${joinPath("exports", key)}.path`),
    ...(via ? [nestedIssues(compileJsonPath(via.path), `${joinPath("exports", key)}.via.path`)] : []),
  ]);
  return (await Promise.all(found)).flat();
}

/** The issues of the `INVALID_INPUT` that `attempt` rejects with, under `path`. */
export async function nestedIssues(attempt: Promise<unknown>, path: string): Promise<InputIssue[]> {
  try {
    await attempt;
    return [];
  } catch (error) {
    if (!isLongshoreError(error, "INVALID_INPUT")) throw error;
    return error.details.issues.map((issue) => ({
      path: issue.path ? `${path}.${issue.path}` : path,
      message: issue.message,
    }));
  }
}

function isData(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).every(isData)
    : typeof value !== "function";
}
