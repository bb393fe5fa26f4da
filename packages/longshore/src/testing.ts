export type * from "@longshore/testing";
export {
  checkResource,
  createCertificate,
  findProgram,
  shareCluster,
  sharedCluster,
  simulate,
  startCluster,
  startRegistry,
  startSshServer,
  whyNoRealNode,
  whyNoSshUsers,
} from "@longshore/testing";
export type {} from "./core.js";
