import { createStack, fileState, type ProgramFor } from "longshore";
import { kubernetes } from "longshore/deployer";
import { registry } from "longshore/registry";
import { ssh } from "longshore/ssh-provisioner";
import { dns } from "./dns.js";
import type { Servers } from "./servers.js";

export function shop(
  { imageName, chart, kubeconfig, namespace, connection, home, folder }: Servers,
  replicas: number,
) {
  const stack = createStack({
    name: "shop",
    plugins: [registry(), kubernetes({ cluster: { kubeconfig } }), ssh(), dns(`${folder}/zone`)],
    state: fileState(`${folder}/state`),
  });

  const program: ProgramFor<typeof stack> = async ({ registry, kubernetes, ssh, dns }) => {
    const image = await registry.image("web", { name: imageName, to: `${folder}/images` });
    const [repository] = image.pinned.split("@");

    const web = await kubernetes.release("web", {
      namespace,
      chart,
      values: {
        replicaCount: replicas,
        image: { repository, tag: `${image.tag ?? "latest"}@${image.digest}` },
      },
      exports: {
        ip: {
          from: { apiVersion: "v1", kind: "Service", name: "web" },
          path: ".spec.clusterIP",
          type: "string",
        },
      },
    });

    const content = `upstream web { server ${web.exports.ip}:80; }\n`;
    const conf = await ssh.file("upstream", { connection, dest: `${home}/web.conf`, content });
    await ssh.exec("reload", {
      connection,
      commands: ["cat web.conf >> reloads.log"],
      cwd: home,
      triggers: [conf.changeId],
    });

    return dns.record("www", { name: "www.shop.example", address: connection.host });
  };
  return { stack, program };
}
