import {
  type Context,
  context,
  isSpanContextValid,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { TRACEPARENT } from './fields';

const tracer = trace.getTracer('postrider');

export interface Traced {
  span: Span;
  /** This span as a W3C header; or with no exporter, its parent. Undefined outside any trace. */
  traceparent?: string;
  traceId?: string;
}

/** Runs `work` in a span below `parent`, or else below the active one. Until an SDK is registered, no span is made. */
export async function inSpan<T>(
  name: string,
  kind: 'PRODUCER' | 'CLIENT',
  parent: string | undefined,
  work: (traced: Traced) => Promise<T>,
): Promise<T> {
  const span = tracer.startSpan(name, { kind: SpanKind[kind] }, contextOf(parent));
  const own = span.spanContext();
  if (!isSpanContextValid(own)) return work({ span });
  const { traceId, spanId, traceFlags } = own;
  try {
    return await work({ span, traceId, traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}` });
  } catch (error) {
    // Not its message, which may quote the request.
    markFailed(span, String((error as { code?: unknown }).code ?? 'internal_error'));
    throw error;
  } finally {
    span.end();
  }
}

/** Hands one request over in a span of its own, which its attempts then have as their parent. */
export function inSendingSpan<R extends { traceparent?: string }, T>(
  name: string,
  request: R,
  work: (request: R) => Promise<T>,
): Promise<T> {
  return inSpan(name, 'PRODUCER', request.traceparent, ({ traceparent }) =>
    work(traceparent ? { ...request, traceparent } : request),
  );
}

/** An item of a batch keeps a trace of its own, and otherwise joins the batch's. */
export function joining<R extends { traceparent?: string }>({ traceparent }: Traced, request: R): R {
  return traceparent && !request.traceparent ? { ...request, traceparent } : request;
}

export function markFailed(span: Span, type: string): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR });
}

function contextOf(traceparent = ''): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent) ?? [];
  if (!traceId || !spanId || !flags) return context.active();
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(context.active(), { traceId, spanId, traceFlags, isRemote: true });
}
