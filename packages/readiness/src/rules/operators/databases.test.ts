import { describe } from "vitest";
import { conditions, kindOf, verdicts } from "../../../test/cases.js";

const seen = { observedGeneration: 2 };

describe("databases", () => {
  const cnpg = kindOf("postgresql.cnpg.io/v1", "Cluster", { instances: 3 });
  const healthy = { phase: "Cluster in healthy state", readyInstances: 3 };
  const asleep = { annotations: { "cnpg.io/hibernation": "on" } };
  const pooler = kindOf("postgresql.cnpg.io/v1", "Pooler", { instances: 2 });
  const zalando = kindOf("acid.zalan.do/v1", "postgresql");
  const crunchy = kindOf("postgres-operator.crunchydata.com/v1beta1", "PostgresCluster", {
    instances: [{ replicas: 2 }],
  });
  const instances = (readyReplicas: number) => ({
    ...seen,
    instances: [{ name: "00", updatedReplicas: 2, readyReplicas }],
  });
  const percona = kindOf("pxc.percona.com/v1", "PerconaXtraDBCluster");
  const innoDb = kindOf("mysql.oracle.com/v2", "InnoDBCluster", { instances: 3 });
  const elastic = (count: number, phase: string, health: string) =>
    kindOf("elasticsearch.k8s.elastic.co/v1", "Elasticsearch")(
      { phase, health, availableNodes: count },
      { nodeSets: [{ count }] },
    );
  const kibana = kindOf("kibana.k8s.elastic.co/v1", "Kibana", { count: 1 });
  const rabbit = (...entries: string[]) =>
    kindOf("rabbitmq.com/v1beta1", "RabbitmqCluster")(conditions("ClusterAvailable=True", ...entries));
  verdicts([
    ["healthy", cnpg(healthy), "ready"],
    ["healthy at its former size", cnpg(healthy, { instances: 5 }), "pending", "3 of 5"],
    ["failing over", cnpg({ ...healthy, phase: "Failing over" }), "pending"],
    ["unrecoverable", cnpg({ phase: "Cluster is unrecoverable and needs manual intervention" }), "stuck"],
    ["going to sleep", cnpg(healthy, {}, asleep), "pending"],
    ["asleep", cnpg(conditions("cnpg.io/hibernation=True"), {}, asleep), "ready"],
    ["with its instances", pooler({ instances: 2, secrets: {} }), "ready"],
    ["short of an instance", pooler({ instances: 1, phase: "active" }), "pending"],
    ["failed", pooler({ instances: 2, phase: "failed" }), "stuck"],
    ["shut down", crunchy({ ...seen, instances: [{ name: "00" }] }, { shutdown: true }), "ready"],
    [
      "still to shut down",
      crunchy({ ...seen, instances: [{ name: "00", replicas: 1 }] }, { shutdown: true }),
      "pending",
    ],
    ["paused", crunchy({ ...instances(2), ...conditions("Progressing=False Paused") }), "pending"],
    ["paused", percona({ state: "paused" }, { pause: true }), "ready"],
    ["scaled to zero", { ...rabbit("AllReplicasReady=False ScaledToZero"), spec: { replicas: 0 } }, "ready"],
    ["running", zalando({ PostgresClusterStatus: "Running" }), "ready"],
    ["not synced", zalando({ PostgresClusterStatus: "SyncFailed" }), "stuck"],
    ["in full", crunchy(instances(2)), "ready"],
    ["with an instance down", crunchy(instances(1)), "pending"],
    ["with no proxy yet", crunchy(instances(2), { proxy: { pgBouncer: {} } }), "pending"],
    ["ready after an error", percona({ state: "ready", ...conditions("error=True") }), "ready"],
    ["in error", percona({ state: "error" }), "stuck"],
    ["online", innoDb({ cluster: { status: "ONLINE", onlineInstances: 3 } }), "ready"],
    [
      "online with its first instance",
      innoDb({ cluster: { status: "ONLINE", onlineInstances: 1 } }),
      "pending",
    ],
    ["green", elastic(3, "Ready", "green"), "ready"],
    ["green while it changes", elastic(3, "ApplyingChanges", "green"), "pending"],
    ["yellow", elastic(3, "Ready", "yellow"), "pending"],
    ["yellow on one node", elastic(1, "Ready", "yellow"), "ready"],
    ["red while it starts", kibana({ health: "red" }), "pending"],
    ["green", kibana({ health: "green", availableNodes: 1 }), "ready"],
    ["in full", rabbit("AllReplicasReady=True", "ReconcileSuccess=True", "NoWarnings=False"), "ready"],
    ["with a replica down", rabbit("AllReplicasReady=False"), "pending"],
    ["not reconciled", rabbit("AllReplicasReady=True", "ReconcileSuccess=False"), "stuck"],
  ]);
});
