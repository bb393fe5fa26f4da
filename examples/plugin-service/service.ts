import { changedPaths, definePlugin, defineResource, is, type ResourceContext } from "longshore";
import type { HostOutput, SshConnection, SshPlugin } from "longshore/ssh-provisioner";

export interface ServiceInput {
  connection: SshConnection | string;
  /** A systemd unit that is installed on the host. */
  unit: string;
  /** The service is restarted when one of these changes, such as the `changeId` of its config file. */
  restartOn?: readonly string[];
  sudo?: boolean;
}

const serviceInput = is.object(
  { connection: is.anything, unit: is.nonEmptyString, restartOn: is.arrayOf(is.string), sudo: is.boolean },
  "connection",
  "unit",
);

/** Keeps systemd services running. It has no SSH code of its own: it uses the connections of an `ssh()` plugin. */
export function service({ ssh }: { ssh: Pick<SshPlugin, "connect" | "checkConnection"> }) {
  function check(input: ServiceInput) {
    is.assert("service.running", input, serviceInput);
    // This wraps a key or a password as a secret, so that state encrypts it and no diff shows it.
    return { ...input, connection: ssh.checkConnection(input.connection) };
  }
  type Checked = ReturnType<typeof check>;

  async function systemctl(args: string[], input: Checked, context: ResourceContext, stored?: HostOutput) {
    const host = await ssh.connect(input.connection, context, stored);
    const exitCodes = args[0] === "is-active" ? "any" : [0];
    const { exitCode } = await host.exec(["systemctl", ...args, "--", input.unit], {
      sudo: input.sudo,
      exitCodes,
    });
    return exitCode === 0 ? { unit: input.unit, hostKeys: host.hostKeys } : undefined;
  }

  async function start(verb: string, input: Checked, context: ResourceContext, stored?: HostOutput) {
    const { hostKeys } = await ssh.connect(input.connection, context, stored);
    await systemctl([verb], input, context, stored);
    return { unit: input.unit, hostKeys };
  }

  const place = ({ connection: { host, port, username }, unit }: Checked) => ({ host, port, username, unit });

  const running = defineResource({
    check,
    identity: (input) => Object.values(place(input)).join(" "),
    // If the service was already running, the stack did not start it and will not stop it.
    find: (input, context) => systemctl(["is-active"], input, context),
    create: (input, context) => start("restart", input, context),
    diff(input, prior) {
      const moved = changedPaths(place(prior.input), place(input));
      const paths = changedPaths(prior.input.restartOn, input.restartOn, "restartOn");
      if (moved.length > 0) return { action: "replace", paths: moved };
      return { action: paths.length > 0 ? "update" : "same", paths };
    },
    update: (input, prior, context) => start("restart", input, context, prior.output),
    read: ({ input, output }, context) => systemctl(["is-active"], input, context, output),
    async delete({ input, output }, context) {
      await systemctl(["stop"], input, context, output);
    },
  });

  return definePlugin({ name: "service", resources: { running } });
}
