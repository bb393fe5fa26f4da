export type * from "@longshore/deployer";
export { chartProviders, createDeployer, deployerHooks, helmRenderer, kubernetes } from "@longshore/deployer";
export type {} from "./kube.js";
export type {} from "./helm.js";
