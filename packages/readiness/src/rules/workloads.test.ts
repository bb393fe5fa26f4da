import { conditions, kindOf, verdicts } from "../../test/cases.js";

const seen = { observedGeneration: 2 };
const three = { ...seen, replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 3 };

const deployment = kindOf("apps/v1", "Deployment", { replicas: 3 });
const late = { type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" };
const timedOut = {
  ...three,
  updatedReplicas: 1,
  conditions: [{ ...late, lastUpdateTime: "2026-01-01T10:00:00Z" }],
};
const written = (field: string, time: string | Date) => ({
  managedFields: [{ time, fieldsV1: { [field]: {} } }],
});
const quota = conditions("ReplicaFailure=True FailedCreate: exceeded quota: small");

verdicts([
  ["rolled out", deployment(three), "ready", "3 of 3 replicas available"],
  ["with no status", deployment(), "pending"],
  ["with an empty status, though it wants nothing", deployment({}, { replicas: 0 }), "pending"],
  ["scaled to zero", deployment(seen, { replicas: 0 }), "ready"],
  ["that wants one replica by default", deployment(seen, { replicas: undefined }), "pending", "0 of 1"],
  ["of an older generation", deployment({ ...three, observedGeneration: 1 }), "pending", "generation 2"],
  ["with only old pods", deployment({ ...three, updatedReplicas: undefined }), "pending", "0 of 3"],
  ["half updated", deployment({ ...three, updatedReplicas: 2 }), "pending", "2 of 3 replicas updated"],
  ["whose old pod makes up the number", deployment({ ...three, replicas: 4 }), "pending", "1 old replica"],
  [
    "whose new pod is not available",
    deployment({ ...three, replicas: 4 }),
    "pending",
    "3 of 4 replicas available",
  ],
  ["within minReadySeconds", deployment({ ...three, availableReplicas: 2 }), "pending", "2 of 3"],
  ["paused midway", deployment({ ...three, updatedReplicas: 1 }, { paused: true }), "pending", "paused"],
  ["paused with nothing to do", deployment(three, { paused: true }), "ready"],
  ["whose pods are refused", deployment({ ...seen, ...quota }), "stuck", "exceeded quota: small"],
  ["past its deadline", deployment(timedOut, {}, written("f:spec", "2026-01-01T09:50:00Z")), "failed"],
  [
    "whose status was written since",
    deployment(timedOut, {}, written("f:status", "2026-01-01T11:00:00Z")),
    "failed",
  ],
  [
    "rolled back since its deadline",
    deployment(timedOut, {}, written("f:spec", "2026-01-01T10:00:00Z")),
    "stuck",
  ],
  [
    "rolled back, as the client library reads it",
    deployment(timedOut, {}, written("f:spec", new Date("2026-01-02"))),
    "stuck",
  ],
  ["that recovered after its deadline", deployment({ ...three, conditions: [late] }), "ready"],
  [
    "written out by hand",
    deployment({ ...three, observedGeneration: undefined }, {}, { generation: undefined }),
    "ready",
  ],
]);

const set = kindOf("apps/v1", "StatefulSet", { replicas: 3 });
const rolling = { ...three, currentRevision: "a", updateRevision: "b" };
const partition = (at: number) => ({ updateStrategy: { rollingUpdate: { partition: at } } });
const onDelete = { updateStrategy: { type: "OnDelete" } };

verdicts([
  ["rolled out", set({ ...rolling, currentRevision: "b" }), "ready"],
  ["with no status", set(), "pending"],
  ["half updated", set({ ...rolling, updatedReplicas: 2 }), "pending", "2 of 3 replicas updated"],
  ["whose revision has not switched", set(rolling), "pending"],
  ["updated down to its partition", set({ ...rolling, updatedReplicas: 1 }, partition(2)), "ready"],
  ["short of its partition", set({ ...rolling, updatedReplicas: 1 }, partition(1)), "pending", "1 of 2"],
  ["partitioned beyond its size", set({ ...rolling, updatedReplicas: undefined }, partition(9)), "ready"],
  ["partitioned, with a pod down", set({ ...rolling, readyReplicas: 2 }, partition(2)), "pending"],
  [
    "OnDelete, with old pods that are ready",
    set({ ...rolling, updatedReplicas: undefined }, onDelete),
    "ready",
  ],
  [
    "OnDelete, with no ready pod",
    set({ ...seen, replicas: 3 }, onDelete),
    "pending",
    "0 of 3 replicas ready",
  ],
  ["within minReadySeconds", set({ ...three, availableReplicas: 0 }, { minReadySeconds: 5 }), "pending"],
  ["scaling down", set(three, { replicas: 1 }), "pending", "2 old replicas"],
  ["scaled to zero", set({ ...seen, currentRevision: "a", updateRevision: "b" }, { replicas: 0 }), "ready"],
]);

const daemons = kindOf("apps/v1", "DaemonSet");
const two = {
  ...seen,
  desiredNumberScheduled: 2,
  updatedNumberScheduled: 2,
  numberReady: 2,
  numberAvailable: 2,
};

verdicts([
  ["rolled out", daemons(two), "ready"],
  ["that matches no node", daemons(seen), "ready", "no node"],
  ["with the zeros that it starts with", daemons({ desiredNumberScheduled: 0, numberReady: 0 }), "pending"],
  ["all unavailable", daemons({ ...two, numberAvailable: undefined, numberUnavailable: 2 }), "pending"],
  ["scheduled but not ready", daemons({ ...two, numberReady: 0 }), "pending", "0 of 2 pods ready"],
  ["half updated", daemons({ ...two, updatedNumberScheduled: 1 }), "pending", "1 of 2 pods updated"],
  ["OnDelete, with old pods", daemons({ ...two, updatedNumberScheduled: undefined }, onDelete), "ready"],
]);

for (const replicas of [
  kindOf("apps/v1", "ReplicaSet", { replicas: 3 }),
  kindOf("v1", "ReplicationController", { replicas: 3 }),
]) {
  verdicts([
    ["in full", replicas(three), "ready"],
    ["with a pod down", replicas({ ...three, readyReplicas: 2 }), "pending", "2 of 3"],
    ["within minReadySeconds", replicas({ ...three, availableReplicas: 2 }), "pending"],
    ["with a pod too many", replicas({ ...three, replicas: 4 }), "pending"],
    ["whose pods are refused", replicas({ ...seen, ...quota }), "stuck", "exceeded quota"],
  ]);
}
