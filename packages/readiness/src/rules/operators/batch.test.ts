import { describe } from "vitest";
import { conditions, kindOf, verdicts } from "../../../test/cases.js";

describe("Spark", () => {
  const spark = (state: string, type = "Never") =>
    kindOf("sparkoperator.k8s.io/v1beta2", "SparkApplication")(
      { applicationState: { state, errorMessage: "driver died" } },
      { restartPolicy: { type } },
    );
  const schedule = kindOf("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication");
  verdicts([
    ["running", spark("RUNNING"), "pending"],
    ["running, and meant to run for good", spark("RUNNING", "Always"), "ready"],
    ["restarted for a new spec", spark("INVALIDATING"), "pending"],
    ["completed", spark("COMPLETED"), "ready"],
    ["that may be submitted again", spark("SUBMISSION_FAILED"), "stuck"],
    ["failed", spark("FAILED"), "failed", "driver died"],
    ["scheduled", schedule({ scheduleState: "Scheduled" }), "ready"],
    ["with a bad schedule", schedule({ scheduleState: "FailedValidation" }), "stuck"],
    ["suspended from the start", schedule(undefined, { suspend: true }), "ready"],
  ]);
});

describe("JobSet and Kueue", () => {
  const set = kindOf("jobset.x-k8s.io/v1alpha2", "JobSet");
  const queue = kindOf("kueue.x-k8s.io/v1beta2", "ClusterQueue");
  verdicts([
    ["started", set(conditions("StartupPolicyCompleted=True")), "pending", "not completed"],
    ["suspended", set(conditions("Suspended=True")), "pending", "Suspended"],
    ["completed", set(conditions("Completed=True AllJobsCompleted")), "ready"],
    ["failed", set(conditions("Failed=True ReachedMaxRestarts")), "failed"],
    ["active", queue(conditions("Active=True Ready @2")), "ready"],
    ["without its flavor", queue(conditions("Active=False FlavorNotFound @2")), "pending"],
    ["held", queue(conditions("Active=False Stopped @2"), { stopPolicy: "Hold" }), "ready"],
    ["still to resume", queue(conditions("Active=False Stopped"), { stopPolicy: "None" }), "pending"],
  ]);
});
