import { isSecret } from "@longshore/core";
import { expect, test } from "vitest";
import { wrapSecretData } from "./secrets.js";

test.for([
  ["text", (text: string) => text],
  ["UTF-8", (text: string) => Buffer.from(text)],
  ["UTF-16", (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le")],
] as const)("a manifest in %s is hidden if it holds a Secret", ([, encode]) => {
  const hidden = (kind: string) => isSecret(wrapSecretData(encode(`apiVersion: v1\nkind: ${kind}\n`)));
  expect([hidden("Secret"), hidden("ConfigMap")]).toEqual([true, false]);
});
