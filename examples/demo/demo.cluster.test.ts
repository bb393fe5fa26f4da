import { sharedCluster } from "@longshore/testing";
import { test } from "vitest";
import { checkDemo } from "../test/check-demo.ts";

test("the demo runs on the simulated node", () => checkDemo(sharedCluster()));
