// One copy in a process of its own, which prints its peak memory. It is JavaScript, so that no loader adds to that.
import { createRegistryClient } from "@longshore/registry";

const { from, to, options } = JSON.parse(process.argv[2]);
await createRegistryClient(options).copy(from, to);
console.log(process.resourceUsage().maxRSS * 1024);
