import { definePlugin, is, type Plugin } from "@longshore/core";
import { poolShapes, type SshPoolOptions } from "./connection/options.js";
import { createClaims } from "./resources/claims.js";
import { directoryResource } from "./resources/directory.js";
import { execResource } from "./resources/exec.js";
import { fileResource } from "./resources/file.js";
import { createHosts } from "./resources/hosts.js";
import { refusingNewer } from "./resources/versioned.js";
import type { SshDirectoryResource, SshExecResource, SshFileResource } from "./resources/types.js";

/** The options of {@link ssh}. */
export interface SshPluginOptions<Name extends string = "ssh"> extends SshPoolOptions {
  /** Its key in a program's scope. Default: `ssh`. */
  name?: Name;
}

/** What {@link ssh} returns. */
export type SshPlugin<Name extends string = "ssh"> = Plugin<
  Name,
  { file: SshFileResource; directory: SshDirectoryResource; exec: SshExecResource }
>;

/** The plugin with `ssh.file`, `ssh.directory` and `ssh.exec`. They share one connection for each host. */
export function ssh<const Name extends string = "ssh">(
  options: SshPluginOptions<Name> = {},
): SshPlugin<NoInfer<Name>> {
  is.assert(
    "ssh",
    options,
    is.object({ ...poolShapes, name: is.nonEmptyString } satisfies is.Validators<SshPluginOptions>),
  );
  const hosts = createHosts(options);
  const claims = createClaims();
  return definePlugin({
    name: options.name ?? ("ssh" as Name),
    resources: {
      file: refusingNewer(fileResource(hosts, claims)),
      directory: refusingNewer(directoryResource(hosts, claims)),
      exec: refusingNewer(execResource(hosts)),
    },
    close() {
      hosts.close();
      claims.clear();
      return Promise.resolve();
    },
  });
}
