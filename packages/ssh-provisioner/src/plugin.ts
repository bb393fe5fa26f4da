import {
  is,
  LongshoreError,
  type Plugin,
  type Prior,
  type Resource,
  type ResourceContext,
} from "@longshore/core";
import {
  connectionValidator,
  poolValidators,
  type SshConnection,
  type SshPoolOptions,
} from "./connection/options.js";
import { createHost } from "./host.js";
import { createCopies } from "./resources/copies.js";
import { directoryResource } from "./resources/directory.js";
import { execResource } from "./resources/exec.js";
import { fileResource } from "./resources/file.js";
import { checkInput, createHosts, sealConnection } from "./resources/hosts.js";
import type {
  HostOutput,
  SshDirectoryResource,
  SshExecResource,
  SshFileResource,
  Versioned,
} from "./resources/types.js";
import type { SshHost } from "./ssh-host.js";

/** The options of {@link ssh}. */
export interface SshPluginOptions<Name extends string = "ssh"> extends SshPoolOptions {
  /** Its key in a program's scope. Default: `ssh`. */
  name?: Name;
}

/** What {@link ssh} returns. */
export interface SshPlugin<Name extends string = "ssh">
  extends Plugin<Name, { file: SshFileResource; directory: SshDirectoryResource; exec: SshExecResource }> {
  /** For the `check` of another plugin's resource: validates a connection, and wraps its credentials as secrets. */
  checkConnection(connection: SshConnection | string): SshConnection;
  /**
   * Returns a host for another plugin's resource. It shares this plugin's connections, need not be closed, and uses the
   * context's signal and `emit`. For `accept-new`, keep `hostKeys` in your output and pass that output as `stored`.
   */
  connect(
    connection: SshConnection | string,
    context: ResourceContext,
    stored?: HostOutput,
  ): Promise<SshHost & HostOutput>;
}

/** The plugin with `ssh.file`, `ssh.directory` and `ssh.exec`. They share one connection for each host. */
export function ssh<const Name extends string = "ssh">(
  options: SshPluginOptions<Name> = {},
): SshPlugin<NoInfer<Name>> {
  is.assert(
    "ssh",
    options,
    is.object({ ...poolValidators, name: is.nonEmptyString } satisfies is.Validators<SshPluginOptions>),
  );
  const hosts = createHosts(options);
  const copies = createCopies(hosts);
  function checkConnection(connection: SshConnection | string): SshConnection {
    checkInput(
      "the SSH connection",
      { connection },
      is.object({ connection: connectionValidator }, "connection"),
    );
    return sealConnection(connection);
  }

  return {
    name: options.name ?? ("ssh" as Name),
    resources: {
      file: refusingNewer(fileResource(hosts, copies)),
      directory: refusingNewer(directoryResource(hosts, copies)),
      exec: refusingNewer(execResource(hosts)),
    },
    checkConnection,
    async connect(connection, context, stored) {
      const host = await hosts.connect(checkConnection(connection), stored, context);
      return { ...createHost(host, host.hostKey, context.signal), hostKeys: host.hostKeys };
    },
    close() {
      hosts.close();
      copies.close();
      return Promise.resolve();
    },
  };
}

function supported<Stored extends Versioned>(stored: Stored): Stored {
  const version: number = stored.version;
  if (version <= 1) return stored;
  const message = `This SSH resource was stored in version ${version}, and this release reads version 1. Upgrade Longshore.`;
  throw new LongshoreError("STATE_TOO_NEW", message);
}

/** Makes a resource refuse what a later release has stored, before it acts on it. */
export function refusingNewer<Input, Stored extends Versioned, Output>(
  resource: Resource<Input, Stored, Output>,
): Resource<Input, Stored, Output> {
  const checked = (prior: Prior<Stored, Output>) => ({ ...prior, input: supported(prior.input) });
  // eslint-disable-next-line @typescript-eslint/unbound-method -- none of ours uses `this`
  const { diff, update, read, discard, delete: remove, dryRunDelete, owns } = resource;
  return {
    ...resource,
    ...(diff && { diff: (input, prior, context) => diff(input, checked(prior), context) }),
    ...(update && { update: (input, prior, context) => update(input, checked(prior), context) }),
    ...(read && { read: (prior, context) => read(checked(prior), context) }),
    ...(remove && { delete: (prior, context) => remove(checked(prior), context) }),
    ...(dryRunDelete && {
      dryRunDelete: (input, context, output) => dryRunDelete(supported(input), context, output),
    }),
    ...(owns && { owns: (prior) => owns(checked(prior)) }),
    ...(discard && { discard: (input, context) => discard(supported(input), context) }),
  };
}
