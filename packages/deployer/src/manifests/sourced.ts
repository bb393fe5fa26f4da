import type { Manifest } from "@longshore/kube";
import type { Origin } from "@longshore/yaml/text";

export { formatOrigin, invalidAt, type Origin } from "@longshore/yaml/text";

/** An object to deploy, and where it came from. */
export interface SourcedObject {
  object: Manifest;
  origin: Origin;
}
