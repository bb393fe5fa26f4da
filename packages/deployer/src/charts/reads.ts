import type { ChartFiles } from "@longshore/helm";

/** What of the cluster a chart may read. */
export interface Reads {
  capabilities: boolean;
  lookup: boolean;
}

/** Errs on the side of yes. Through `tpl`, any file or value can be a template. */
export function clusterReads(files: ChartFiles, values: unknown): Reads {
  const texts = [...files]
    .filter(([path]) => path.includes("templates/") || !/(^|\/)(crds\/|README\.md$)/.test(path))
    .map(([, data]) => Buffer.from(data.buffer, data.byteOffset, data.length).toString("latin1"));
  texts.push(JSON.stringify(values));
  return {
    capabilities: texts.some((text) => text.includes("Capabilities")),
    lookup: texts.some((text) => /\blookup(\s|\\[nrt])*[\\"`$.(]/.test(text)),
  };
}
