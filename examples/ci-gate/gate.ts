// A CI step: deploys a chart. If it does not become ready, prints the cause, rolls back and exits with 1.
//   tsx gate.ts RELEASE CHART [VALUES_FILE…]
import { isLongshoreError } from "longshore";
import { createDeployer } from "longshore/deployer";
import { connectCluster } from "longshore/kube";

const [name, chart, ...values] = process.argv.slice(2);
if (!name || !chart) throw new Error("Usage: gate.ts RELEASE CHART [VALUES_FILE…]");

const cluster = await connectCluster();
try {
  const { revision, outcome } = await createDeployer({ cluster }).reconcile(
    {
      name,
      chart,
      values,
      timeout: "5m",
      // A pipeline should not wait long for a failed pull or a crash loop to recover.
      readiness: { gracePeriod: process.env.GRACE_PERIOD ?? "15s" },
      rollbackOnFailure: true,
    },
    { onEvent: ({ level, message }) => level !== "debug" && console.log(message) },
  );
  console.log(`${name} is ready at revision ${revision} (${outcome}).`);
} catch (error) {
  if (!isLongshoreError(error)) throw error;
  console.error(`${error.code}: ${error.message}`);
  process.exitCode = 1;
} finally {
  await cluster.close();
}
