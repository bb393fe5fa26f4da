// The shapes below are aliases, not interfaces, so that a library which emits declarations can write them out.
// Their lists are not `readonly`, which would refuse a caller's assertion such as `as { issues: InputIssue[] }`.
// The linter checks every `new LongshoreError` in the packages against this table.

/** One problem with an input. */
export interface InputIssue {
  /** Where it is, such as `connection.port` or `commands[2]`. Empty for the input as a whole. */
  path: string;
  message: string;
}

/** The `details` of each error code. `unknown` means that none are promised, or that they depend on the call. */
export interface ErrorDetails {
  ABORTED: unknown;
  INVALID_DURATION: unknown;
  INVALID_IMAGE_NAME: { part: "name" | "registry" | "repository" | "tag" | "digest" };
  INVALID_INPUT: { issues: InputIssue[] };
  TIMEOUT: unknown;

  REGISTRY_BAD_RESPONSE: unknown;
  REGISTRY_CACHE_TOO_NEW: unknown;
  REGISTRY_DENIED: RegistryResponse;
  REGISTRY_DIGEST_MISMATCH: unknown;
  REGISTRY_DISK_FAILED: unknown;
  REGISTRY_DISK_FULL: unknown;
  REGISTRY_FOREIGN_LAYER: unknown;
  REGISTRY_INVALID_LAYOUT: unknown;
  REGISTRY_INVALID_MANIFEST: unknown;
  REGISTRY_LIMIT_EXCEEDED: unknown;
  /** There is no response if a layout or a tar lacks the image. */
  REGISTRY_NOT_FOUND: RegistryResponse | undefined;
  REGISTRY_PLATFORM_NOT_FOUND: { platforms: string[] };
  REGISTRY_PROXY_FAILED: unknown;
  REGISTRY_PUSH_REFUSED: unknown;
  REGISTRY_QUOTA_EXCEEDED: RegistryResponse;
  REGISTRY_RATE_LIMITED: RegistryResponse;
  REGISTRY_STALLED: unknown;
  REGISTRY_STREAM_FAILED: unknown;
  REGISTRY_TLS_FAILED: unknown;
  REGISTRY_UNAUTHORIZED: RegistryResponse;
  REGISTRY_UNAVAILABLE: RegistryResponse;
  REGISTRY_UNREACHABLE: unknown;
  REGISTRY_UNSAFE_URL: unknown;
  REGISTRY_UNSUPPORTED: unknown;

  SSH_AUTH_FAILED: unknown;
  SSH_CLOSED: unknown;
  SSH_COMMAND_FAILED: CommandOutcome;
  SSH_CONFIG_INVALID: unknown;
  SSH_CONNECTION_LOST: unknown;
  SSH_HOST_KEY_CHANGED: { expected: string[]; actual: string };
  SSH_HOST_KEY_REVOKED: { actual: string };
  SSH_HOST_KEY_UNKNOWN: { actual: string };
  SSH_KEY_INVALID: unknown;
  SSH_LOCAL_FILE: unknown;
  SSH_NO_SHELL: unknown;
  SSH_REMOTE_FILE: { path: string };
  SSH_SESSION_REFUSED: unknown;
  SSH_START_FAILED: unknown;
  SSH_SUDO_FAILED: unknown;
  SSH_UNREACHABLE: unknown;
  SSH_UNSAFE_NAME: unknown;
  SSH_UNSUPPORTED: unknown;

  KUBE_ALREADY_EXISTS: KubeResponse;
  KUBE_CLOSED: unknown;
  KUBE_CONFIG: unknown;
  KUBE_CONFLICT: KubeResponse;
  KUBE_CREDENTIALS: unknown;
  KUBE_EXPIRED: KubeResponse;
  KUBE_FAILED: WaitReport;
  KUBE_FORBIDDEN: KubeResponse;
  KUBE_INVALID: KubeResponse;
  KUBE_LEASE_HELD: { holder: string };
  KUBE_LEASE_LOST: unknown;
  KUBE_NOT_FOUND: KubeResponse;
  KUBE_REQUEST_FAILED: unknown;
  KUBE_STUCK: WaitReport;
  KUBE_TLS: unknown;
  KUBE_UNAUTHORIZED: KubeResponse;
  KUBE_UNAVAILABLE: KubeResponse;
  KUBE_UNKNOWN_KIND: unknown;
  KUBE_UNREACHABLE: KubeResponse;

  CHART_DIGEST_MISMATCH: unknown;
  CHART_FETCH_FAILED: unknown;
  CHART_HELM_MISSING: unknown;
  CHART_INVALID: unknown;
  CHART_NOT_FOUND: unknown;
  CHART_RENDER_FAILED: unknown;
  CHART_TOO_LARGE: unknown;
  CHART_VALUES_INVALID: unknown;

  MANIFEST_DUPLICATE: unknown;
  MANIFEST_EMPTY: unknown;
  MANIFEST_INVALID: { file: string; line?: number };
  MANIFEST_TOO_LARGE: unknown;
  MANIFEST_UNREADABLE: unknown;

  RELEASE_ABORTED: { by: string };
  RELEASE_CONFLICT: { conflicts: { field: string; manager: string }[] };
  RELEASE_EXPORT_FAILED: unknown;
  RELEASE_EXTENSION_FAILED: unknown;
  RELEASE_FAILED: unknown;
  RELEASE_HOOK_FAILED: unknown;
  RELEASE_IMMUTABLE: { fields: string[] };
  RELEASE_LOCKED: { holder: string };
  RELEASE_NOT_FOUND: unknown;
  RELEASE_NOT_OWNER: unknown;
  RELEASE_NO_NAMESPACE: unknown;
  RELEASE_NO_REVISION: unknown;
  RELEASE_RECORD_CORRUPT: unknown;
  RELEASE_RECORD_TOO_LARGE: unknown;
  RELEASE_REVISION_EXISTS: unknown;
  RELEASE_SKIPPED: unknown;
  RELEASE_WRONG_CLUSTER: unknown;

  STACK_ALREADY_EXISTS: unknown;
  STACK_DUPLICATE_ID: unknown;
  STACK_DUPLICATE_PLUGIN: unknown;
  STACK_ENDED: unknown;
  STACK_FAILED: RunReport;
  STACK_IN_DOUBT: unknown;
  STACK_OUTPUT_UNKNOWN: unknown;
  STACK_PLAN_MISMATCH: unknown;
  STACK_PLAN_TOO_NEW: unknown;
  STACK_PLUGIN_MISSING: { addresses: string[] };
  STACK_PROTECTED: unknown;
  STACK_REFUSED: unknown;
  STACK_UNKNOWN_COMMAND: unknown;
  STACK_UNKNOWN_RESOURCE: { addresses: string[] };

  STATE_CIPHER_FAILED: unknown;
  STATE_CORRUPT: unknown;
  STATE_IO: unknown;
  STATE_LOCKED: { holder: string };
  STATE_LOCK_LOST: unknown;
  STATE_NOT_EMPTY: unknown;
  STATE_NO_KEY: unknown;
  STATE_TOO_NEW: unknown;
  STATE_UNSTORABLE: { path: string };
  STATE_WRONG_KEY: unknown;

  OPERATOR_LISTEN_FAILED: unknown;
  OPERATOR_MISSING_OBJECT: unknown;
  OPERATOR_NO_CRD: unknown;
  OPERATOR_NO_OUTPUTS: unknown;
  OPERATOR_TERMINAL: unknown;

  CLI_BAD_FILE: unknown;
  CLI_DECLINED: unknown;
  CLI_UNCAUGHT: unknown;
  CLI_USAGE: unknown;

  TESTING_CHECKSUM_MISMATCH: unknown;
  TESTING_COMMAND_FAILED: unknown;
  TESTING_CONTRACT_BROKEN: { violations: { step: string; message: string }[] };
  TESTING_INSTALL_FAILED: unknown;
  TESTING_NO_REAL_NODE: unknown;
  TESTING_NO_SHARED_CLUSTER: unknown;
  TESTING_PROGRAM_MISSING: unknown;
  TESTING_REQUEST_FAILED: number;
  TESTING_START_FAILED: unknown;
  TESTING_STOP_FAILED: unknown;
}

/** One of Longshore's error codes, which an editor completes, or any other string for a plugin's own. */
export type ErrorCode = keyof ErrorDetails | (string & {});

type RegistryResponse = {
  /** The HTTP status. */
  status: number;
  /** The registry's own error codes, such as `MANIFEST_UNKNOWN`. */
  codes: string[];
  /** The delay that the server asked for, in milliseconds. */
  retryAfter?: number;
  /** Each source of credentials that was tried, if the registry asked for a login. */
  tried?: { source: string; outcome: string }[];
};

type CommandOutcome = {
  /** With secrets masked, as in `stdout` and `stderr`. */
  command: string;
  /** Its place in the list of commands, from 0. */
  index: number;
  /** Null if a signal ended it. */
  exitCode: number | null;
  signal: string | undefined;
  stdout: string;
  stderr: string;
};

type KubeResponse = {
  /** The HTTP status, or 0 if there was no response. */
  status: number;
  /** The `reason` of the API's Status, such as `AlreadyExists`. */
  reason: string;
  causes: { reason?: string; message?: string; field?: string }[];
  /** The delay that the server asked for, in milliseconds. */
  retryAfter?: number;
  /** The request was a write, and may have taken effect. */
  uncertain?: boolean;
};

/** For the evidence of each cause, assert it to be kube's `WaitErrorDetails`. */
type WaitReport = {
  /** Milliseconds. */
  elapsed: number;
  objects: {
    apiVersion: string;
    kind: string;
    namespace?: string;
    /** Absent for a selector that matches too few objects. */
    name?: string;
    /** The index of the target that it belongs to. */
    target: number;
    verdict: { status: "ready" | "pending" | "stuck" | "failed"; reason: string; message: string };
    /** Why it is not ready, the worst first. */
    causes: { type: string; status: "pending" | "stuck" | "failed"; message: string }[];
    /** What diagnosis could not read, such as `pods/log`. */
    unreadable: string[];
  }[];
};

type RunReport = {
  /** What was thrown, and by which resource. There is no `address` if the program itself threw. */
  failures: { address?: string; error: unknown }[];
  /** What was done all the same. */
  changes: {
    address: string;
    plugin: string;
    kind: string;
    id: string;
    action: "create" | "update" | "replace" | "delete" | "forget";
    paths: readonly string[];
    fields: readonly { path: string; before?: string; after?: string; diff?: string }[];
  }[];
  /** With `keepGoing`: the resources that failed, and the stored ones that the run did not get to. */
  left?: string[];
};
