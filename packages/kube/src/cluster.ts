import type { Duration, LongshoreEvent, Secret } from "@longshore/core";
import type { KubeObject, ObjectMeta } from "@longshore/readiness";
import type { Clock, RetryOptions } from "@longshore/waiter";

/** A kind of object. */
export interface KindRef {
  apiVersion: string;
  kind: string;
}

/** One object. A namespaced kind with no `namespace` is in the cluster's default one. */
export interface ObjectRef extends KindRef {
  name: string;
  namespace?: string;
}

/** Many objects. A namespaced kind with no `namespace` is looked for in all namespaces. */
export interface ObjectSelector extends KindRef {
  namespace?: string;
  /** Labels that must match, or a selector string as for kubectl. */
  labels?: Record<string, string> | string;
  /** Fields that must match, or a selector string as for kubectl. */
  fields?: Record<string, string> | string;
}

/** An object to send. */
export interface Manifest extends KindRef {
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** An object as the server returns it: raw JSON, with `apiVersion` and `kind` also on the items of a list. */
export interface LiveObject extends Manifest {
  metadata: ObjectMeta & {
    name: string;
    uid: string;
    resourceVersion: string;
    managedFields?: {
      manager?: string;
      operation?: string;
      subresource?: string;
      apiVersion?: string;
      fieldsV1?: object;
    }[];
  };
}

/** What discovery says of a kind. */
export interface ApiResource extends KindRef {
  group: string;
  plural: string;
  namespaced: boolean;
  hasStatus: boolean;
}

/** What every request takes. */
export interface RequestOptions {
  signal?: AbortSignal;
  /** Called with this request's warnings and retries, in addition to the connection's listener. */
  onEvent?: (event: ClusterEvent) => void;
  /** In the objects that it returns, an integer that a number would round is a `bigint`. */
  exactIntegers?: boolean;
}

/** What a list takes. */
export interface ListOptions extends RequestOptions {
  /** Leaves all but the metadata of each object out. */
  metadataOnly?: boolean;
  /** How many objects each request asks for. Default: 500, and 10,000 for a watch. */
  pageSize?: number;
}

/** What a watch takes. */
export interface WatchOptions extends ListOptions {
  /** Reports the changes after this version, with no first list unless the server has forgotten it. */
  resourceVersion?: string;
}

/** Objects at one resourceVersion. */
export interface Snapshot<T = LiveObject> {
  items: T[];
  /** A watch can continue from this version. */
  resourceVersion: string;
}

/** What every write takes. */
export interface WriteOptions extends RequestOptions {
  /** Default: `longshore`. */
  fieldManager?: string;
  /** The server validates and answers, but stores nothing. */
  dryRun?: boolean;
  /** For `create`, `replace` and `patch`: `Warn` drops a field that the kind does not have. Default: `Strict`, which refuses it. */
  fieldValidation?: "Strict" | "Warn";
}

/** What a server-side apply takes. */
export interface ApplyOptions extends WriteOptions {
  /** Takes over fields that other managers own. */
  force?: boolean;
  subresource?: "status";
}

/** What a server-side apply did. */
export interface ApplyOutcome {
  object: LiveObject;
  /** There was no such object before. */
  created: boolean;
}

/** The `details` of an error from a request. */
export interface KubeErrorDetails {
  /** The HTTP status, or 0 if there was no response. */
  status: number;
  /** The `reason` of the API's Status, such as `AlreadyExists`. */
  reason: string;
  causes: { reason?: string; message?: string; field?: string }[];
  /** The delay that the server asked for, in milliseconds. */
  retryAfter?: number;
  /** The request was a write, and may have taken effect. */
  uncertain?: boolean;
}

/** A change that a watch saw. */
export type WatchEvent<T = LiveObject> =
  | { type: "added" | "modified" | "deleted"; object: T }
  /** Every object of the first list, or of a list after an expired watch, has been reported. */
  | { type: "synced"; resourceVersion?: string };

/**
 * A connection to one cluster. Failures are `LongshoreError`s with {@link KubeErrorDetails}:
 * `KUBE_NOT_FOUND`, `KUBE_ALREADY_EXISTS`, `KUBE_CONFLICT`, `KUBE_FORBIDDEN`, `KUBE_INVALID`,
 * `KUBE_UNKNOWN_KIND` and others.
 */
export interface Cluster {
  /** The API server's URL. */
  readonly server: string;
  /** The namespace of the kubeconfig's context or of the pod, else `default`. */
  readonly namespace: string;

  /** The API server's version. */
  version(options?: RequestOptions): Promise<{ major: string; minor: string; gitVersion: string }>;
  /** Looks a kind up, refreshing discovery if it is unknown. Undefined if the cluster does not serve it. */
  discover(kind: KindRef, options?: RequestOptions): Promise<ApiResource | undefined>;
  /** Every kind in every version that the cluster serves. */
  resources(options?: RequestOptions & { refresh?: boolean }): Promise<ApiResource[]>;

  /** Undefined if there is no such object. */
  get<T extends KubeObject = LiveObject>(ref: ObjectRef, options?: RequestOptions): Promise<T | undefined>;
  /** Every match, through all pages. */
  list<T extends KubeObject = LiveObject>(selector: ObjectSelector, options?: ListOptions): Promise<T[]>;
  /** As `list`, with the version that the list is of. */
  snapshot<T extends KubeObject = LiveObject>(
    selector: ObjectSelector,
    options?: ListOptions,
  ): Promise<Snapshot<T>>;
  /**
   * Lists, and then follows changes through broken connections. It ends without an error when the signal
   * fires or the cluster is closed. Treat the objects as read-only.
   */
  watch<T extends KubeObject = LiveObject>(
    selector: ObjectSelector,
    options?: WatchOptions,
  ): AsyncIterable<WatchEvent<T>>;
  /** What a container has printed so far. */
  logs(
    pod: { name: string; namespace?: string },
    options?: RequestOptions & {
      container?: string;
      previous?: boolean;
      tailLines?: number;
      limitBytes?: number;
      since?: Duration;
    },
  ): Promise<string>;

  /** Creates an object. A field that its kind does not have is refused. */
  create(object: Manifest | KubeObject, options?: WriteOptions): Promise<LiveObject>;
  /** Replaces an object. With `metadata.resourceVersion`, only if it has not changed since. */
  replace(
    object: Manifest | KubeObject,
    options?: WriteOptions & { subresource?: "status" },
  ): Promise<LiveObject>;
  /** Server-side apply. */
  apply(object: Manifest | KubeObject, options?: ApplyOptions): Promise<LiveObject>;
  /** As `apply`, and tells whether it created the object. */
  applyWithOutcome(object: Manifest | KubeObject, options?: ApplyOptions): Promise<ApplyOutcome>;
  /** `type` is `merge` by default. A field that the kind does not have is refused. */
  patch(
    ref: ObjectRef,
    patch: unknown,
    options?: WriteOptions & { type?: "merge" | "json" | "strategic"; subresource?: "status" | "scale" },
  ): Promise<LiveObject>;
  /** Asks for deletion, in the background by default. False if there was no such object. */
  delete(
    ref: ObjectRef,
    options?: WriteOptions & {
      preconditions?: { uid?: string; resourceVersion?: string };
      propagation?: "Background" | "Foreground" | "Orphan";
      gracePeriod?: Duration;
    },
  ): Promise<boolean>;

  /** A self-contained kubeconfig for a child process: the same server and user, with the current credentials. */
  kubeconfig(options?: RequestOptions): Promise<Secret>;
  /** Ends all watches and connections. */
  close(): Promise<void>;
}

/** What Longshore uses of a `KubeConfig` from `@kubernetes/client-node`, of version 1 or 2. */
export interface KubeConfigLike {
  exportConfig(): string;
  applyToHTTPSOptions(options: object): Promise<void>;
}

/** Which cluster {@link connectCluster} reaches, and how. */
export interface ConnectOptions {
  /**
   * A path, or several joined as in `KUBECONFIG`; a kubeconfig's text as a secret; or a `KubeConfig`.
   * Default: `KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
   */
  kubeconfig?: string | Secret | KubeConfigLike;
  /** Default: the kubeconfig's current one. */
  context?: string;
  /** For objects that name none. Default: that of the context or of the pod, else `default`. */
  namespace?: string;
  /** Read for `KUBECONFIG`, proxies and the pod's API server, and given to credential plugins. Default: `process.env`. */
  env?: Record<string, string | undefined>;
  /** Where a pod's `token`, `ca.crt` and `namespace` are mounted, if not in the usual place. */
  serviceAccountDirectory?: string;
  /** How many requests are in flight at once, watches apart. Default: 64. */
  concurrency?: number;
  /** How long a request may be idle. Default: 70 s, since the API server gives up by itself after 60. */
  timeout?: Duration;
  /** How long a watch may be idle before it reconnects. Default: 45 s; at least 2 s. */
  watchTimeout?: Duration;
  /** The interval between lists where watching is not allowed. Default: 1 s. */
  pollInterval?: Duration;
  /** Default: 6 attempts within 2 minutes. Watches use the backoff, and never give up. */
  retry?: Pick<RetryOptions, "attempts" | "timeout" | "backoff">;
  /** Called with the events of every request. */
  onEvent?: (event: ClusterEvent) => void;
  clock?: Clock;
}

/** What a connection reports of its requests and watches. */
export type ClusterEvent = LongshoreEvent &
  (
    | {
        /** The server sent a warning, a group could not be discovered, or a credential plugin printed a message. */
        type: "kube.warning";
      }
    | {
        /** A request or a watch failed, and is tried again after `delay` milliseconds. */
        type: "kube.retry";
        delay: number;
      }
    | {
        /** A watch that had failed is up to date again. */
        type: "kube.resumed";
      }
    | {
        /** Watching is not allowed, so changes are found by listing at intervals. */
        type: "kube.polling";
      }
  );
