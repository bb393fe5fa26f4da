export type { HostOptions, NetworkOptions, RegistryRetryEvent, RegistryWarningEvent } from "@longshore/net";
export {
  type CredentialRequest,
  type CredentialSource,
  type CredentialsOption,
  type RegistryCredentials,
  registryCredentials,
} from "./auth/credentials.js";
export { dockerConfigCredentials, pullSecretCredentials } from "./auth/docker-config.js";
export { createRegistryClient, type ImageTar, type RegistryClient } from "./client.js";
export type {
  RegistryEvent,
  RegistryLayerEvent,
  RegistryUploadEvent,
} from "./events.js";
export type { ImageInput, ImageOutput, LocalImage } from "./plugin/image.js";
export type { Descriptor, ImageIndex, ImageManifest, Manifest, ManifestBase } from "./oci/manifest.js";
export type { Platform, PlatformOption } from "./oci/platform.js";
export type {
  CopyOptions,
  InspectOptions,
  PullOptions,
  PushOptions,
  RegistryCallOptions,
  RegistryClientOptions,
} from "./options.js";
export { registry, type RegistryPlugin, type RegistryPluginOptions } from "./plugin/plugin.js";
export type { ImageInfo, ResolvedImage } from "./remote/image.js";
export type { BlobReference } from "./remote/blobs.js";
export type { CacheOptions } from "./store/cache.js";
export type { PushedImage, PushSelection } from "./transfer/push.js";
export type { CopyInput, CopyOutput } from "./plugin/copy.js";
