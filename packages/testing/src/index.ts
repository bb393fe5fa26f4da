export { type Certificate, type CertificateOptions, createCertificate } from "./certificate.js";
export type { StartOptions } from "./options.js";
export type { ProgramEvent } from "./options.js";
export { findProgram, type FindProgramOptions } from "./programs/find-program.js";
export type { TestImage, TestImageOptions } from "./registry/push-image.js";
export { type RegistryOptions, startRegistry, type TestRegistry } from "./registry/start-registry.js";
export type { SshKeyType, SshPublicKey } from "./ssh/keys.js";
export { type SshServerOptions, startSshServer, type TestSshServer } from "./ssh/start-ssh-server.js";
export type { Identity, SharedCluster, SharedRealCluster } from "./cluster/handle.js";
export type { Grants, PolicyRule } from "./cluster/credentials.js";
export { shareCluster, sharedCluster, type TestRunnerProject } from "./cluster/shared-cluster.js";
export {
  type ClusterOptions,
  type RealTestCluster,
  startCluster,
  type TestCluster,
} from "./cluster/start-cluster.js";
export type { RealNodeAccess } from "./real-node/access.js";
export { whyNoRealNode } from "./real-node/requirements.js";
export { simulate, type Simulation } from "./simulated-node/simulation.js";
export {
  checkResource,
  type CheckResourceOptions,
  type ResourceReport,
  type ResourceViolation,
} from "./check-resource/check-resource.js";
export { type SshUser, whyNoSshUsers } from "./ssh/users.js";
