import type { CommandResult } from "@longshore/core";
import type {
  DestroyResult,
  ExportedState,
  PreviewResult,
  RefreshResult,
  StackEvent,
  StoredResource,
  UpResult,
} from "@longshore/engine";

/** The result of a command. */
export type Report =
  | ({ command: "up" } & UpResult<unknown>)
  | ({ command: "preview" } & PreviewResult<unknown>)
  | ({ command: "refresh"; recorded: boolean } & RefreshResult)
  | ({ command: "destroy" } & DestroyResult)
  | { command: "outputs"; outputs: unknown }
  | { command: "state"; resources: readonly StoredResource[] }
  | { command: "forget"; addresses: readonly string[] }
  | { command: "export"; state: ExportedState }
  | ({ command: "import" | "rotate-key" | "commands" | "plugin" } & CommandResult);

/** All that the command prints goes through one of these. */
export interface Display {
  /** A run of the stack begins. Its report or its error ends it. */
  readonly begin: (title: string) => void;
  readonly event: (event: StackEvent) => void;
  readonly report: (report: Report) => void;
  readonly notice: (message: string) => void;
  readonly error: (error: unknown) => void;
  /** Absent where there is nobody to ask. The answer is no once the signal fires. */
  readonly ask?: (question: string, signal: AbortSignal) => Promise<boolean>;
  /** Gives the streams back as they were. */
  readonly close: () => void;
}
