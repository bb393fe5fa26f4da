import { own } from "./values.js";

/** A key, an index, every item of an array, or the items whose field has a value. */
export type PathStep = string | number | { every: true } | { field: string; value: string };

/** Extends a field path as JavaScript would write it: `spec.ports[0]`, `labels["app.kubernetes.io/name"]`. */
export function joinPath(path: string, key: string | number): string {
  if (typeof key === "number" || !/^[A-Za-z_$][\w$]*$/.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}

/** Reads what {@link joinPath} writes, and `webhooks[*].rules` and `containers[name=web].env`. Undefined if it is malformed. */
export function parseFieldPath(path: string): PathStep[] | undefined {
  const step =
    /(?:^|\.)([^.[\]\s]+)|\[(?:(\d+)|(\*)|("(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-f]{4})*")|(\w+)=([^\]]+))\]/y;
  const steps: PathStep[] = [];
  while (step.lastIndex < path.length) {
    const match = step.exec(path);
    if (!match) return undefined;
    const [, key, index, every, quoted, field = "", value = ""] = match;
    if (index) steps.push(Number(index));
    else if (every) steps.push({ every: true });
    else if (quoted) steps.push(JSON.parse(quoted) as string);
    else steps.push(key ?? { field, value });
  }
  return steps;
}

/** Whether a step selects the item at `index` of an array. */
export function selectsItem(step: PathStep, item: unknown, index: number): boolean {
  if (typeof step !== "object") return step === index;
  return "every" in step || String(own(item, step.field)) === step.value;
}
