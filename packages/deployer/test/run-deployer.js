// Makes one call in a process of its own, prints how it ended, and can die at a checkpoint as if by `kill -9`.
import { createDeployer } from "@longshore/deployer";
import { connectCluster } from "@longshore/kube";

const { kubeconfig, verb, spec, dieAt } = JSON.parse(process.argv[2]);
const cluster = await connectCluster({ kubeconfig });
function onEvent(event) {
  if (event.type !== "release.checkpoint") return;
  if (!dieAt) process.send(event);
  else if (event.checkpoint === dieAt) process.kill(process.pid, "SIGKILL");
}
const deployer = createDeployer({ cluster, holder: "the child", onEvent });
const { outcome, code } = await deployer[verb](spec).catch((error) => error);
console.log(outcome ?? code);
await cluster.close();
