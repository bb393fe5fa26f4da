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

describe("MongoDB, MariaDB, Redis and ClickHouse", () => {
  const mongo = kindOf("mongodbcommunity.mongodb.com/v1", "MongoDBCommunity", {
    members: 3,
    version: "8.0.4",
  });
  const running = { phase: "Running", currentMongoDBMembers: 3, version: "8.0.4" };
  const maria = (...entries: string[]) => ({ replicas: 2, ...conditions(...entries) });
  const mariaDb = kindOf("k8s.mariadb.com/v1alpha1", "MariaDB", { replicas: 2 });
  const outdated = maria("Ready=True PendingUpdate", "Updated=False PendingUpdate");
  const nightly = kindOf("k8s.mariadb.com/v1alpha1", "Backup", { schedule: { cron: "0 3 * * *" } });
  const redis = kindOf("redis.redis.opstreelabs.in/v1beta2", "RedisCluster", { clusterSize: 3 });
  const formed = { state: "Ready", readyLeaderReplicas: 3, readyFollowerReplicas: 3 };
  const replication = kindOf("redis.redis.opstreelabs.in/v1beta2", "RedisReplication");
  const clickHouse = kindOf("clickhouse.altinity.com/v1", "ClickHouseInstallation");
  verdicts([
    ["running", mongo(running), "ready"],
    ["still to grow", mongo(running, { members: 5 }), "pending", "3 of 5"],
    ["still to upgrade", mongo(running, { version: "8.0.5" }), "pending", "8.0.5"],
    ["created", kindOf("mongodb.com/v1", "MongoDBUser")({ phase: "Updated" }), "ready"],
    ["running", mariaDb(maria("Ready=True StatefulSetReady", "Updated=True")), "ready"],
    ["only initialised", mariaDb(maria("Ready=True Initializing")), "pending"],
    ["still to grow", mariaDb(maria("Ready=True StatefulSetReady"), { replicas: 3 }), "pending", "2 of 3"],
    ["still to update", mariaDb(outdated), "pending"],
    ["to be updated by hand", mariaDb(outdated, { updateStrategy: { type: "OnDelete" } }), "ready"],
    ["scheduled", nightly(conditions("Complete=False CronJobScheduled")), "ready"],
    ["that cannot be scheduled", nightly(conditions("Complete=False Failed")), "stuck"],
    ["formed", redis(formed), "ready"],
    [
      "still to get a follower",
      redis(formed, { redisFollower: { replicas: 4 } }),
      "pending",
      "3 of 4 followers",
    ],
    ["with no master", replication({}), "pending"],
    ["with a master", replication({ masterNode: "web-0" }), "ready"],
    [
      "completed despite an error",
      clickHouse({ status: "Completed", error: "Update Service failed" }),
      "ready",
    ],
    [
      "at work after an error",
      clickHouse({ status: "InProgress", error: "Update Service failed" }),
      "pending",
    ],
    [
      "whose reconcile failed",
      clickHouse({ status: "InProgress", error: "FAILED to reconcile CR" }),
      "stuck",
    ],
    ["aborted", clickHouse({ status: "Aborted" }), "stuck"],
  ]);
});
