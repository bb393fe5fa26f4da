#!/usr/bin/env node
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { runCli } from "./run-cli.js";

// The package `longshore` has a command of the same name, with more subcommands. When both packages are installed,
// npm may link this one, so it hands over.
function umbrellaCommand(): URL | undefined {
  const require = createRequire(import.meta.url);
  try {
    const path = require.resolve("longshore/package.json");
    const { bin } = require(path) as { bin: { longshore: string } };
    return new URL(bin.longshore, pathToFileURL(path));
  } catch {
    return undefined;
  }
}

const umbrella = umbrellaCommand();
await (umbrella ? import(umbrella.href) : runCli());
