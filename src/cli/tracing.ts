import { DiagLogLevel, diag } from '@opentelemetry/api';
import type { Logger } from '../core/logger';

const EXPORT_SETTINGS = ['OTEL_TRACES_EXPORTER', 'OTEL_EXPORTER_OTLP_ENDPOINT', 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'];

/** Exports spans by OpenTelemetry's standard settings. If none says where to, its SDK is not even loaded. */
export async function startTracing(logger: Logger): Promise<{ stop(): Promise<void> } | undefined> {
  if (!EXPORT_SETTINGS.some((name) => process.env[name]?.trim())) return undefined;
  const warn = (message: string) => logger.warn({ source: 'opentelemetry' }, message.slice(0, 500));
  diag.setLogger({ error: warn, warn, info: warn, debug: warn, verbose: warn }, DiagLogLevel.WARN);
  const { NodeSDK, resources } = await import('@opentelemetry/sdk-node');
  const resource = resources.defaultResource().merge(resources.resourceFromAttributes({ 'service.name': 'postrider' }));
  const sdk = new NodeSDK({ resource, metricReaders: [], logRecordProcessors: [] });
  sdk.start();
  return { stop: () => sdk.shutdown().catch(() => {}) };
}
