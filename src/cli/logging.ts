import { type LogLevel, makeTelemetryFilterString, Runtime, type Logger as SdkLogger } from '@temporalio/worker';
import { pino } from 'pino';
import { messageOf } from '../core/errors';
import type { Logger } from '../core/logger';

/** JSON lines on standard output, for Postrider and for the Temporal SDK. Call it once, before connecting. */
export function startLogging(level: string): Logger {
  const logger = pino({
    level,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });

  // Only named fields are passed on: the SDK's errors carry their details, and those may hold a receiver's answer.
  const log = (sdkLevel: LogLevel, message: string, meta: Record<string, unknown> = {}) => {
    // The overflow queue's worker has none on purpose.
    if (message.startsWith('No workflows registered')) return;
    const method = sdkLevel === 'ERROR' ? 'error' : sdkLevel === 'WARN' ? 'warn' : 'debug';
    if (!logger.isLevelEnabled(method)) return;
    const { workflowId, activityType, error } = meta;
    logger[method](
      { source: 'temporal', workflowId, activityType, error: error ? messageOf(error) : undefined },
      message,
    );
  };
  const at = (sdkLevel: LogLevel) => (message: string, meta?: Record<string, unknown>) => log(sdkLevel, message, meta);
  const sdkLogger: SdkLogger = {
    log,
    trace: () => {},
    debug: at('DEBUG'),
    info: at('INFO'),
    warn: at('WARN'),
    error: at('ERROR'),
  };
  Runtime.install({
    logger: sdkLogger,
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} } },
  });
  return logger;
}
