import { exec, execFile } from "node:child_process";
import { chmod, copyFile, mkdtemp, readFile, realpath, rm } from "node:fs/promises";
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sharedCluster } from "@longshore/testing";
import { waitUntil } from "@longshore/waiter";
import { expect, test } from "vitest";
import { parse } from "yaml";

const cluster = sharedCluster();
const here = (path) => join(import.meta.dirname, path);
const kubectl = (line, input?) => cluster.kubectl(line.split(" "), { input });

test("deploy/generated.yaml is what generate.ts prints", async () => {
  const env = { ...process.env, KUBECONFIG: cluster.kubeconfig };
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", here("generate.ts")], {
    env,
  });
  await expect(stdout).toMatchFileSnapshot(here("deploy/generated.yaml"));
});

/** No Docker engine is needed: the Dockerfile's bundle runs on this machine's Node, mounted into a bare image. */
async function operatorDeployment(folder) {
  const bundle = /^RUN (npx esbuild[^]*?)\n\n/m.exec(await readFile(here("Dockerfile"), "utf8"))[1];
  await promisify(exec)(bundle.replace("/out/", `${folder}/`), { cwd: here("../../..") });
  await copyFile(process.execPath, join(folder, "node"));
  await chmod(folder, 0o755);

  const deployment = parse(await readFile(here("deploy/operator.yaml"), "utf8"));
  const mounts = [["/app", folder], ...["/lib", "/lib64"].filter(existsSync).map((path) => [path, path])];
  const pod = deployment.spec.template.spec;
  pod.volumes = await Promise.all(
    mounts.map(async ([, path], at) => ({ name: `v${at}`, hostPath: { path: await realpath(path) } })),
  );
  const volumeMounts = mounts.map(([mountPath], at) => ({ name: `v${at}`, mountPath, readOnly: true }));
  Object.assign(pod.containers[0], {
    image: cluster.image,
    command: ["/app/node", "/app/main.mjs"],
    volumeMounts,
  });
  return deployment;
}

test("two replicas run in the cluster from the manifests, and serve an App through a failover", async ({
  onTestFinished,
}) => {
  const folder = await mkdtemp(join(tmpdir(), "longshore-app-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  onTestFinished(() =>
    kubectl("delete deployment/app-operator -n app-operator --ignore-not-found --wait=false"),
  );
  await kubectl(`apply -f ${here("deploy/0-namespace.yaml")} -f ${here("deploy/generated.yaml")}`);
  await kubectl("apply -f -", await operatorDeployment(folder));
  const namespace = await cluster.createNamespace("apps");
  const command = ["/bin/sh", "-c", "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait"];
  const image = await cluster.registry.pushImage("apps/web:1", {
    busybox: true,
    command,
    files: { "www/index.html": "Open\n" },
  });
  const put = (spec) =>
    kubectl("apply -f -", {
      apiVersion: "example.com/v1",
      kind: "App",
      metadata: { name: "web", namespace },
      spec,
    });
  const field = (path) => kubectl(`get app/web -n ${namespace} -o jsonpath={${path}}`);
  const until = (check, subject) => waitUntil(check, { timeout: "120s", interval: 500, subject });

  // The API server serves a kind only some time after it has taken its CRD.
  await until(() => put({ image: `${image.name}-typo` }).catch(() => ""), "the kind App");
  await until(
    async () => /web:1-typo.*not found/s.test(await field(".status.conditions[0].message")),
    "the cause in the status",
  );
  await put({ image: image.name });
  await kubectl(`wait app/web -n ${namespace} --for=condition=Ready --timeout=120s`);
  const address = await field(".status.outputs.address");
  const page = await until(
    () => cluster.exec(["busybox", "timeout", "3", "busybox", "wget", "-qO-", address]).catch(() => ""),
    "the Service",
  );
  expect(page.value).toBe("Open\n");

  const holder = await kubectl(
    "get lease/longshore.leader.app.example.com -n app-operator -o jsonpath={.spec.holderIdentity}",
  );
  await kubectl(`delete pod/${holder.split("_")[0]} -n app-operator`);
  await kubectl(`delete app/web -n ${namespace} --timeout=120s`);
  expect(await kubectl(`get deployments,services -n ${namespace} -o name`)).toBe("");
  expect(await kubectl("get secrets -n app-operator -o name")).toBe("");
});
