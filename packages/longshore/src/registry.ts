export type * from "@longshore/registry";
export {
  createRegistryClient,
  dockerConfigCredentials,
  pullSecretCredentials,
  registry,
  registryCredentials,
} from "@longshore/registry";
export type {} from "./waiter.js";
