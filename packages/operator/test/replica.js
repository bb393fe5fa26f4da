// One replica of the shop operator, in JavaScript so that it starts without a compiler. It prints its events as JSON lines.
import { readFileSync } from "node:fs";
import { connectCluster } from "@longshore/kube";
import { skippingClock } from "./clock.js";
import { shopOperator } from "./shop.js";

const { group, options, dieAt, freezeAt } = JSON.parse(process.argv[2]);
const print = ({ type, subject, message, port }) =>
  console.log(JSON.stringify({ type, subject, message, port }));
const clock = skippingClock();

/** Blocks the event loop until stdin ends, and lets the whole duration of the Lease pass meanwhile. */
function freeze() {
  print({ type: "operator.frozen" });
  readFileSync(0);
  void clock.skip(options.leaseDuration);
}

const cluster = await connectCluster();
const operator = shopOperator(cluster, group)
  .withOptions({
    ...options,
    ...(freezeAt && { clock }),
    onEvent(event) {
      print(event);
      const { type, subject } = event.event ?? {};
      // After the side effect, and before its result is stored.
      if (type !== "stack.finished") return;
      if (subject === dieAt) process.kill(process.pid, "SIGKILL");
      if (subject === freezeAt) freeze();
    },
  })
  .build();
await operator.run().finally(() => cluster.close());
