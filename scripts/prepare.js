// The last step of an install from git. from-git/README.md explains the layout.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { assemble } from "./assemble.js";
import { root } from "./packages.js";

assemble(join(root, "from-git/dist"));
writeFileSync(
  join(root, "from-git/package.json"),
  JSON.stringify({ type: "module", imports: { "#build/*": "./dist/*.js" } }),
);
