#!/usr/bin/env node
import { runCliWith } from "@longshore/cli/internal";
import { typesCommands } from "@longshore/typegen";

await runCliWith([typesCommands]);
