import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { parseImageName, sameImageName } from "longshore";
import { createDeployer } from "longshore/deployer";
import { renderChart, type Values } from "longshore/helm";
import type { Cluster } from "longshore/kube";
import { createRegistryClient } from "longshore/registry";

/** The original names of a bundle's chart and images. */
interface Contents {
  chart: string;
  images: string[];
}

const tar = async (...args: string[]) => (await promisify(execFile)("tar", args)).stdout;

/** The images of all containers that a chart renders, in its hooks and custom resources too. */
export async function findImages(chart: string, values: Values): Promise<string[]> {
  function imagesIn(node: unknown): string[] {
    if (typeof node !== "object" || node === null) return [];
    return Object.entries(node).flatMap(([key, child]: [string, unknown]) =>
      key === "image" && typeof child === "string" ? child : imagesIn(child),
    );
  }
  const { objects } = await renderChart({ chart: `oci://${chart}`, values });
  return [...new Set(objects.flatMap(({ spec }) => imagesIn(spec)))].sort();
}

/** Run outside the air gap. Writes a chart, such as `ghcr.io/acme/charts/web:1.0.0`, and its images to one tar file. */
export async function pack(chart: string, values: Values, file: string): Promise<Contents> {
  const contents = { chart, images: await findImages(chart, values) };
  const client = createRegistryClient();
  const layout = await mkdtemp(join(tmpdir(), "bundle-"));
  try {
    // Pulling all platforms keeps an index's digest, so references that pin a digest still work inside.
    for (const name of [chart, ...contents.images]) await client.pull(name, { to: layout, platform: "all" });
    await writeFile(join(layout, "bundle.json"), JSON.stringify(contents));
    await tar("-C", layout, "-cf", resolve(file), ".");
    return contents;
  } finally {
    await rm(layout, { recursive: true });
  }
}

/**
 * Run inside the air gap. Pushes a bundle to `registry`, under the same repositories, and deploys its chart from
 * there. `values` must point the chart's images at that registry.
 */
export async function install(
  file: string,
  registry: string,
  cluster: Cluster,
  release: { name: string; namespace: string; values: Values },
) {
  const contents = JSON.parse(await tar("-xOf", file, "./bundle.json")) as Contents;
  const client = createRegistryClient();
  async function push(name: string) {
    const { repository, tag, digest } = parseImageName(name);
    const ref = tag === undefined || digest === undefined ? name : digest;
    return client.push(file, { registry, repository, tag, digest }, { ref });
  }
  const chart = await push(contents.chart);
  const images = await Promise.all(contents.images.map(push));

  // Check for missing images now, before a pod fails to pull one.
  const missing = (await findImages(chart.name, release.values)).filter(
    (wanted) => !images.some(({ name }) => sameImageName(name, wanted)),
  );
  if (missing.length > 0)
    throw new Error(
      `The chart needs images that the bundle did not push to ${registry}: ${missing.join(", ")}.`,
    );
  return createDeployer({ cluster }).reconcile({ ...release, chart: `oci://${chart.name}` });
}
