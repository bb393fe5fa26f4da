import { is, isLongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Manifest, toPlainJson } from "@longshore/kube";
import { checkIssues } from "@longshore/readiness/internal";
import { checkObject } from "../manifests/index.js";
import { applyShapes, objectCheckShapes } from "../spec/check.js";
import { concealSource } from "./conceal.js";
import { exportIssues } from "./exports.js";
import type { Host } from "./host.js";
import type { ObjectInput } from "./object.js";

/** A fresh copy of the input's object, with secrets revealed. */
export const manifestOf = ({ manifest }: { manifest: unknown }): Manifest =>
  checkObject(toPlainJson(manifest, "manifest"), { file: "manifest" });

const manifest: is.Validator = (value, path) => {
  try {
    manifestOf({ manifest: value });
    return [];
  } catch (error) {
    if (!isLongshoreError(error, "MANIFEST_INVALID")) throw error;
    return [{ path, message: error.message.replace(/^manifest: |\.$/g, "") }];
  }
};

/** Throws `INVALID_INPUT` with every fault. A Secret's data comes back wrapped, so that no preview shows it. */
export async function checkObjectInput(host: Host, input: ObjectInput): Promise<ObjectInput> {
  const shapes: is.Validators<ObjectInput> = {
    ...applyShapes,
    manifest,
    until: objectCheckShapes.until,
    gracePeriod: is.duration,
    timeout: is.duration,
    exports: is.anything,
    deleteCrds: is.boolean,
    deleteNamespaces: is.boolean,
  };
  const issues = is.object(shapes, "manifest")(input, "");
  if (isRecord(input)) issues.push(...(await exportIssues(host, input.exports)));
  if (issues.length === 0 && input.until) issues.push(...(await checkIssues(input.until, "until")));
  is.throwIfInvalid("an object", issues);
  return { ...input, manifest: concealSource(input.manifest) };
}
