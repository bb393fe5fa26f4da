import type { ResourceChange, StackEvent } from "longshore";
import { shop } from "./program.js";
import type { Servers } from "./servers.js";

/** Deploys, reruns, previews, updates and destroys the stack, and yields the changes of each step. */
export async function* tour(
  servers: Servers,
  say: (line: string) => void,
): AsyncGenerator<readonly ResourceChange[]> {
  const onEvent = ({ level, message }: StackEvent) => level !== "debug" && say(`  ${message}`);
  const { stack, program } = shop(servers, 1);
  const { program: changed } = shop(servers, 2);

  say("\nDeploy");
  const { changes, outputs } = await stack.up(program, { onEvent });
  say(`  Outputs: ${JSON.stringify(outputs)}`);
  yield changes;

  say("\nRun again");
  const again = await stack.up(program, { onEvent });
  say(`  ${again.changes.length} changed, ${again.unchanged} unchanged`);
  yield again.changes;

  say("\nPreview two replicas");
  const preview = await stack.preview(changed);
  for (const { action, address, fields } of preview.changes) {
    say(`  Would ${action} ${address}`);
    for (const { path, before, after } of fields)
      if (before ?? after) say(`    ${path}: ${before ?? "none"} -> ${after ?? "none"}`);
  }
  yield preview.changes;

  say("\nApply that");
  yield (await stack.up(changed, { onEvent })).changes;

  say("\nDestroy");
  yield (await stack.destroy({ onEvent })).changes;
}
