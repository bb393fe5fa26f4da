import { conditionsOf, describeCondition, failIfCondition, requireCondition } from "../../conditions.js";
import { annotationOf, at, countAt, listAt, numberAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource, assessPhase, describePhase } from "../generic.js";
import { allAvailable, tooFew, tooMany, unobserved } from "../workloads.js";

function assessCloudNativePg(cluster: unknown): Verdict {
  const conditions = conditionsOf(cluster);
  // Its pods are gone on purpose, as those of a Deployment that is scaled to zero.
  if (annotationOf(cluster, "cnpg.io/hibernation") === "on")
    return requireCondition(conditions, "cnpg.io/hibernation");
  const broken = /unrecoverable|unable|cannot|invalid|failed|user action/i;
  return worst([
    assessPhase(cluster, "status.phase", "Cluster in healthy state", broken),
    conditions.has("Ready") ? requireCondition(conditions, "Ready") : undefined,
    // It keeps no observedGeneration, so only the counter shows that a new size is not reached.
    tooFew(cluster, "readyInstances", numberAt(cluster, "spec.instances") ?? 1, "ready", "instances"),
  ]);
}

/** `instances` counts the pods that exist, which is all that a Pooler reports. Older versions have no phase. */
function assessPooler(pooler: unknown): Verdict {
  if (at(pooler, "status") === undefined) return noStatus();
  const desired = numberAt(pooler, "spec.instances") ?? 1;
  const count = countAt(pooler, "status.instances");
  const wanted = at(pooler, "spec.pgbouncer.paused") === true ? "paused" : "active";
  return worst([
    (count >= desired ? ready : pending)(
      count >= desired ? "Available" : "Unavailable",
      `${count} of ${desired} instances`,
    ),
    at(pooler, "status.phase") ? assessPhase(pooler, "status.phase", wanted, /^failed$/) : undefined,
  ]);
}

function assessZalando(cluster: unknown): Verdict {
  const place = stringAt(cluster, "status") ? "status" : "status.PostgresClusterStatus";
  return assessPhase(cluster, place, "Running", /Failed|Invalid/);
}

function assessCrunchy(cluster: unknown): Verdict {
  const reports = listAt(cluster, "status.instances");
  const shutDown = at(cluster, "spec.shutdown") === true;
  const sets = listAt(cluster, "spec.instances").map((set, index) => {
    // A set with no name is called by its index.
    const name = stringAt(set, "name") ?? String(index).padStart(2, "0");
    const report = { status: reports.find((candidate) => at(candidate, "name") === name) };
    const desired = shutDown ? 0 : (numberAt(set, "replicas") ?? 1);
    return (
      (shutDown ? tooMany(report, 0) : undefined) ??
      tooFew(report, "updatedReplicas", desired, "updated", `instances of ${name}`) ??
      tooFew(report, "readyReplicas", desired, "ready", `instances of ${name}`) ??
      allAvailable(desired, `instances of ${name}`)
    );
  });
  const proxy =
    !shutDown && at(cluster, "spec.proxy.pgBouncer")
      ? requireCondition(conditionsOf(cluster), "ProxyAvailable")
      : undefined;
  // Progressing is only present, and False, while the cluster is paused or cannot be reconciled.
  const blocked = failIfCondition(conditionsOf(cluster), "Progressing", "False", pending);
  return unobserved(cluster) ?? worst([...sets, proxy, blocked]) ?? noStatus();
}

function assessElasticsearch(cluster: unknown): Verdict {
  const nodes = listAt(cluster, "spec.nodeSets").reduce<number>((sum, set) => sum + countAt(set, "count"), 0);
  // Yellow is as good as a single node gets, since it has nowhere to put replicas.
  const enough = nodes <= 1 && at(cluster, "status.health") === "yellow";
  return worst([
    assessPhase(cluster, "status.phase", "Ready", /Invalid|Stalled/),
    tooFew(cluster, "availableNodes", nodes, "available", "nodes"),
    enough || at(cluster, "status.health") === "green"
      ? undefined
      : pending(...describePhase(cluster, "status.health")),
  ]);
}

/** Kibana and the others have only a colour, which is red until their first pod is ready. */
function assessElasticApplication(application: unknown): Verdict | undefined {
  const health = stringAt(application, "status.health");
  if (health === undefined) return undefined;
  return worst([
    (health === "green" ? ready : pending)(...describePhase(application, "status.health")),
    tooFew(application, "availableNodes", countAt(application, "spec.count"), "available", "nodes"),
  ]);
}

function assessInnoDb(cluster: unknown): Verdict {
  return worst([
    assessPhase(cluster, "status.cluster.status", "ONLINE", /INVALID|NO_QUORUM|SPLIT_BRAIN/),
    tooFew(
      cluster,
      "cluster.onlineInstances",
      numberAt(cluster, "spec.instances") ?? 1,
      "ready",
      "instances",
    ),
  ]);
}

function assessRabbitMq(cluster: unknown): Verdict {
  const conditions = conditionsOf(cluster);
  if (at(cluster, "spec.replicas") === 0 && conditions.get("AllReplicasReady")?.reason === "ScaledToZero")
    return ready("ScaledToZero", "scaled to zero");
  return worst([
    requireCondition(conditions, "AllReplicasReady"),
    requireCondition(conditions, "ClusterAvailable"),
    failIfCondition(conditions, "ReconcileSuccess", "False"),
    failIfCondition(conditions, "ReconcileSuccess", "Unknown", pending),
  ]);
}

/** Percona's conditions are a history in which `error` can stay True, so only the state counts. */
const assessPercona = (cluster: unknown) =>
  assessPhase(cluster, "status.state", at(cluster, "spec.pause") === true ? "paused" : "ready", /^error$/);

/** It keeps no observedGeneration, but it does report the size and the version that it has reached. */
function assessMongoDbCommunity(cluster: unknown): Verdict {
  const [members, wanted] = [
    countAt(cluster, "status.currentMongoDBMembers"),
    numberAt(cluster, "spec.members"),
  ];
  const [version, target] = [stringAt(cluster, "status.version"), stringAt(cluster, "spec.version")];
  return worst([
    assessPhase(cluster, "status.phase", "Running", /^Failed$/),
    wanted !== undefined && members !== wanted
      ? pending("Scaling", `has ${members} of ${wanted} members`)
      : undefined,
    version && target && version !== target
      ? pending("Updating", `runs ${version}, not yet ${target}`)
      : undefined,
  ]);
}

function assessMariaDb(server: unknown): Verdict {
  const conditions = conditionsOf(server);
  const summary = conditions.get("Ready");
  // Ready is True for a moment when the init Job has completed, before any server runs.
  if (summary?.reason === "Initializing") return pending(...describeCondition(summary));
  // With these strategies only a person finishes an update, so Updated stays False.
  const manual = /^(OnDelete|Never)$/.test(stringAt(server, "spec.updateStrategy.type") ?? "");
  return worst([
    manual && summary?.status === "True"
      ? ready(...describeCondition(summary))
      : assessCustomResource(server),
    // Its status.replicas counts those that are ready.
    tooFew(server, "replicas", countAt(server, "spec.replicas"), "ready"),
  ]);
}

/** With a schedule it is a CronJob, whose first run may be a month away. `Failed` means that it was not set up. */
function assessMariaDbJob(job: unknown): Verdict | undefined {
  const { reason = "" } = conditionsOf(job).get("Complete") ?? {};
  const scheduled = at(job, "spec.schedule") && /^CronJob|(NotComplete|Suspended)$/.test(reason);
  return scheduled ? ready("Scheduled", "scheduled") : undefined;
}

/** It keeps no observedGeneration, so only the counters show that a new size is not reached. */
function assessRedisCluster(cluster: unknown): Verdict {
  const roles = ["Leader", "Follower"].map((role) => {
    const wanted = numberAt(cluster, `spec.redis${role}.replicas`) ?? countAt(cluster, "spec.clusterSize");
    return tooFew(cluster, `ready${role}Replicas`, wanted, "ready", `${role.toLowerCase()}s`);
  });
  return worst([assessPhase(cluster, "status.state", "Ready", /^Failed$/), ...roles]);
}

function assessRedisReplication(replication: unknown): Verdict {
  const master = stringAt(replication, "status.masterNode");
  return master ? ready("Available", `its master is ${master}`) : pending("Unavailable", "has no master yet");
}

/** `error` also keeps errors that the operator has worked around. One that ends a reconcile leaves it InProgress. */
function assessClickHouse(installation: unknown): Verdict {
  const verdict = assessPhase(installation, "status.status", "Completed", /^Aborted$/);
  const error = stringAt(installation, "status.error");
  if (verdict.status === "ready" || error === undefined) return verdict;
  const ended = verdict.status === "stuck" || error.includes("FAILED to reconcile");
  return (ended ? stuck : pending)(verdict.reason, `${verdict.message}: ${error}`);
}

export const databaseRules: Rule[] = [
  { group: "postgresql.cnpg.io", kind: "Cluster", assess: assessCloudNativePg },
  { group: "postgresql.cnpg.io", kind: "Pooler", assess: assessPooler },
  { group: "acid.zalan.do", kind: "postgresql", assess: assessZalando },
  { group: "postgres-operator.crunchydata.com", kind: "PostgresCluster", assess: assessCrunchy },
  {
    group: "*.percona.com",
    kind: ["PerconaXtraDBCluster", "PerconaServerMongoDB", "PerconaServerMySQL", "PerconaPGCluster"],
    assess: assessPercona,
  },
  { group: "mysql.oracle.com", kind: "InnoDBCluster", assess: assessInnoDb },
  { group: "elasticsearch.k8s.elastic.co", kind: "Elasticsearch", assess: assessElasticsearch },
  { group: "*.k8s.elastic.co", assess: assessElasticApplication },
  { group: "rabbitmq.com", kind: "RabbitmqCluster", assess: assessRabbitMq },
  { group: "mongodbcommunity.mongodb.com", kind: "MongoDBCommunity", assess: assessMongoDbCommunity },
  {
    group: "mongodb.com",
    kind: "MongoDBUser",
    assess: (user) => assessPhase(user, "status.phase", "Updated", /^Failed$/),
  },
  { group: "k8s.mariadb.com", kind: "MariaDB", assess: assessMariaDb },
  { group: "k8s.mariadb.com", kind: ["Backup", "PhysicalBackup", "SqlJob"], assess: assessMariaDbJob },
  { group: "redis.redis.opstreelabs.in", kind: "RedisCluster", assess: assessRedisCluster },
  { group: "redis.redis.opstreelabs.in", kind: "RedisReplication", assess: assessRedisReplication },
  { group: "clickhouse.altinity.com", kind: "ClickHouseInstallation", assess: assessClickHouse },
  { group: "clickhouse-keeper.altinity.com", kind: "ClickHouseKeeperInstallation", assess: assessClickHouse },
];
