import { definePlugin } from "longshore";
import { SpanStatusCode, trace, type Tracer } from "@opentelemetry/api";

/** Starts an OpenTelemetry span for each change. A resource's own spans, such as its requests, nest under it. */
export function tracing(tracer: Tracer = trace.getTracer("longshore")) {
  return definePlugin({
    name: "tracing",
    around({ stack, address, plugin, kind, action, paths }, next) {
      // The input is left out, because it may be large or confidential.
      const attributes = {
        "longshore.stack": stack,
        "longshore.address": address,
        "longshore.paths": [...paths],
      };
      return tracer.startActiveSpan(`${action} ${plugin}.${kind}`, { attributes }, async (span) => {
        try {
          return await next();
        } catch (error) {
          span.recordException(error instanceof Error ? error : String(error));
          span.setStatus({ code: SpanStatusCode.ERROR });
          throw error;
        } finally {
          span.end();
        }
      });
    },
  });
}
