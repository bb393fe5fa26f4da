import { inspect } from "node:util";
import { revealAll } from "@longshore/core";
import { chartSourceIssues, loadChart, withoutLogin } from "@longshore/helm/internal";
import { expect, test } from "vitest";
import { kubernetes } from "../index.js";

const credentials = { username: "me", password: "open@sesame" };

test.for([
  ["https://me:open%40sesame@a.test/web.tgz", { url: "https://a.test/web.tgz", credentials }],
  [{ url: "oci://me:open@sesame@a.test/web@sha256:0" }, { url: "oci://a.test/web@sha256:0", credentials }],
  [
    { repository: "https://sesame@a.test", name: "web" },
    { repository: "https://a.test", name: "web", credentials: { username: "sesame", password: "" } },
  ],
] as const)("the login in %j becomes credentials, which a stack does not show", async ([chart, moved]) => {
  const checked = await kubernetes().resources.release.check({ chart });
  expect(revealAll(checked.chart)).toEqual(moved);
  expect(chartSourceIssues(checked.chart)).toEqual([]);
  expect(inspect(checked, { depth: null })).not.toContain("sesame");
});

test.for(["oci://a.test:5000/web@sha256:0", "ssh://git@a.test/web", "./a:b@c"])(
  "%s has no login",
  (chart) => {
    expect(withoutLogin(chart)).toBe(chart);
  },
);

test.for([
  "oci://me:sesame@127.0.0.1/Not A Name",
  "https://me:open/sesame@127.0.0.1/web.tgz",
  "s3://me:sesame@bucket/web",
])("the error for %s shows no password", async (chart) => {
  const chartProviders = [
    { scheme: "s3", fetch: ({ url }: { url: string }) => Promise.reject(new Error(url)) },
  ];
  const error = await loadChart(chart, { chartProviders }).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(inspect(error, { depth: null })).not.toContain("sesame");
});
