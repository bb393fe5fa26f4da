// Makes many calls at once. Each writes nothing from its checkpoint on, and when all have got there the process dies
// by `kill -9`. To the cluster that is a death at each checkpoint, for the price of one process.
import { createDeployer } from "@longshore/deployer";
import { connectCluster } from "@longshore/kube";

const { kubeconfig, calls } = JSON.parse(process.argv[2]);
const connection = await connectCluster({ kubeconfig });
const underWay = new Set(calls);

await Promise.all(
  calls.map(async (call) => {
    const cluster = { ...connection };
    for (const verb of ["create", "replace", "apply", "patch", "delete"])
      cluster[verb] = (...args) => (underWay.has(call) ? connection[verb](...args) : new Promise(() => {}));
    function onEvent({ checkpoint }) {
      if (checkpoint === call.dieAt) underWay.delete(call);
      if (underWay.size === 0) process.kill(process.pid, "SIGKILL");
    }
    await createDeployer({ cluster, onEvent, leaseDuration: "1h" })[call.verb](call.spec);
    throw new Error(`The ${call.verb} outlived "${call.dieAt}".`);
  }),
);
