import type { LongshoreEvent } from "@longshore/core";
import type { RegistryRetryEvent, RegistryWarningEvent } from "@longshore/net";

/** The progress of one layer, or of any other blob. */
export interface RegistryLayerEvent extends LongshoreEvent {
  type: "registry.layer";
  digest: string;
  /** `waiting`: another call or process is fetching it. Each blob ends with `downloaded` or `cached`. */
  state: "waiting" | "downloading" | "downloaded" | "cached";
  transfer: { done: number; total?: number };
}

/** The progress of one blob on its way to a registry. */
export interface RegistryUploadEvent extends LongshoreEvent {
  type: "registry.upload";
  digest: string;
  /** Each blob ends with `uploaded`, `mounted` from another repository, or `existing`. */
  state: "uploading" | "uploaded" | "mounted" | "existing";
  transfer: { done: number; total: number };
}

/** The events of the registry client. */
export type RegistryEvent =
  RegistryLayerEvent | RegistryUploadEvent | RegistryRetryEvent | RegistryWarningEvent;

/** What each step of one call of the client shares. */
export interface Call {
  readonly signal: AbortSignal | undefined;
  readonly emit: (event: RegistryEvent) => void;
}

export function warn(call: Call, subject: string, message: string): void {
  call.emit({ type: "registry.warning", level: "warning", subject, message });
}
