import { formatImageName, type ImageName } from "@longshore/core";
import { createEmitter, createLimiter, throwIfAborted } from "@longshore/core/internal";
import { createHttpClient } from "@longshore/net";
import { createDeadline } from "@longshore/waiter";
import { toSources } from "./auth/credentials.js";
import { configFiles, dockerConfigCredentials, environmentCredentials } from "./auth/docker-config.js";
import type { RegistryCallOptions, RegistryClientOptions } from "./options.js";
import { type Access, createEndpoints } from "./remote/endpoints.js";
import { type Operation, requestName } from "./remote/operation.js";
import { createCache } from "./store/cache.js";

/** What the calls of a client or a plugin share: connections, tokens, the cache and the bound on transfers. */
export interface Runner {
  run<T>(
    name: string | ImageName,
    options: RegistryCallOptions,
    work: (op: Operation) => Promise<T>,
  ): Promise<T>;
  close(): Promise<void>;
}

export function createRunner(options: RegistryClientOptions): Runner {
  const { env = process.env, concurrency = 16, foreignLayers = false, dockerConfig } = options;
  const http = createHttpClient(options);
  const files = dockerConfig === undefined ? configFiles(env) : [dockerConfig || []].flat();
  const sources = [
    ...toSources(options.credentials),
    ...(dockerConfig === undefined ? environmentCredentials(env) : []),
    ...files.map((file) => dockerConfigCredentials(file, env)),
  ];
  const endpointsOf = createEndpoints(http, options, sources);
  const cache = createCache(options.cache ?? {}, env);
  const shared = { http, cache, concurrency, foreignLayers, transfers: createLimiter(concurrency) };
  const running = new Set<Promise<unknown>>();

  const run: Runner["run"] = async (given, call, work) => {
    const name = requestName(given);
    const linked = http.link(call.signal);
    const deadline = createDeadline(call.timeout ?? Infinity, {
      subject: formatImageName(name),
      signal: linked.signal,
      clock: http.clock,
    });
    const { signal } = deadline;
    const emit = createEmitter(options.onEvent, call.onEvent);
    const operation = (name: ImageName, access?: Access): Operation => {
      const endpoints = endpointsOf(name, call.credentials, access);
      return { ...shared, name, endpoints, signal, emit, target: operation };
    };
    try {
      throwIfAborted(signal);
      return await work(operation(name));
    } catch (error) {
      throwIfAborted(signal);
      throw error;
    } finally {
      deadline.close();
      linked.release();
      await cache.trim();
    }
  };

  return {
    run(...args) {
      const call = run(...args).finally(() => running.delete(call));
      running.add(call);
      return call;
    },
    async close() {
      await Promise.all([Promise.allSettled(running), http.close()]);
    },
  };
}
