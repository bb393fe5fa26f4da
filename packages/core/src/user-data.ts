import type { InputIssue } from "./error-codes.js";
import { joinPath } from "./field-path.js";
import { markerTest } from "./secret-search.js";
import { isSecret, MASK, STRINGIFIED } from "./secret.js";
import { isPlainObject } from "./values.js";

/** Deeper data would overflow the stack of whatever walks it next. Real manifests stay under 50. */
const MAX_DEPTH = 256;
/** Objects that share their children can expand to more than memory holds. */
const MAX_VALUES = 5_000_000;

/**
 * Validates data that is to be deployed or stored. It refuses a cycle, extreme depth or size, and a secret that was
 * converted to a string, which would be deployed as the word `[secret]`.
 */
export function data(root: unknown, path: string): InputIssue[] {
  const issues: InputIssue[] = [];
  const parents = new Set<unknown>();
  const keys: (string | number)[] = [];
  let values = 0;

  /** Nothing is told of the keys inside a secret. Returns false to end the walk. */
  function report(message: string, depth: number): false {
    issues.push({ path: keys.slice(0, depth).reduce<string>(joinPath, path), message });
    return false;
  }

  function visit(item: unknown, shownDepth: number): boolean {
    if (++values > MAX_VALUES) return report(`expands to more than ${MAX_VALUES} values`, 0);
    if (isSecret(item)) return visit(item.reveal(), Math.min(shownDepth, keys.length));
    // A bare mask is what a round trip through JSON leaves. Inside a secret, somebody means it.
    if (hasStringifiedSecret(item) || (item === MASK && shownDepth === Infinity))
      report(STRINGIFIED_MESSAGE, shownDepth);
    if (!Array.isArray(item) && !isPlainObject(item)) return true;
    if (parents.has(item)) return report("refers to itself. Remove the cycle", shownDepth);
    if (parents.size >= MAX_DEPTH)
      return report(`is nested more than ${MAX_DEPTH} levels deep`, Math.min(shownDepth, 3));

    parents.add(item);
    for (const [key, child] of Array.isArray(item) ? item.entries() : Object.entries(item)) {
      keys.push(key);
      if (hasStringifiedSecret(key)) report(STRINGIFIED_MESSAGE, shownDepth);
      if (!visit(child, shownDepth)) return false;
      keys.pop();
    }
    return parents.delete(item);
  }

  visit(root, Infinity);
  return issues;
}

const STRINGIFIED_MESSAGE = `holds a secret() that was converted to a string, and would be deployed as the word ${MASK}. Build the string with the template tag, as in secret\`PASSWORD=\${password}\`, or with password.map(…)`;

/** What `JSON.stringify` leaves of a secret. */
const AS_JSON_VALUE = /(?:":|[[,])\s*"\[secret\]"\s*[,}\]]/;

const holdsMarker = /* @__PURE__ */ markerTest(STRINGIFIED);

const hasStringifiedSecret = (item: unknown) =>
  holdsMarker(item) || (typeof item === "string" && AS_JSON_VALUE.test(item));
