import type { Policy } from './policy-schema';
import { DAY, HOUR, MINUTE, SECOND } from './time';

const common = {
  initialDelayMs: 0,
  jitter: 0,
  dialTimeoutMs: 10 * SECOND,
  tlsTimeoutMs: 10 * SECOND,
  terminalStatuses: [],
  honorRetryAfter: false,
  holdFailedMs: 7 * DAY,
  idHeader: null,
  eventTypeHeader: null,
  signature: null,
} satisfies Partial<Policy>;

const simplerHeaders = {
  idHeader: 'Idempotency-Key',
  signature: { header: 'X-Simpler-CRC', algorithm: 'sha1', encoding: 'hex' },
} satisfies Partial<Policy>;

export const BUILT_IN_POLICIES = {
  standard: {
    ...common,
    maxAttempts: 10,
    backoff: {
      type: 'table',
      waitsMs: [5 * SECOND, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, DAY],
    },
    jitter: 0.1,
    timeoutMs: 15 * SECOND,
    terminalStatuses: [410],
    honorRetryAfter: true,
    disableAfterMs: 5 * DAY,
  },
  svix: {
    ...common,
    maxAttempts: 8,
    backoff: {
      type: 'table',
      waitsMs: [5 * SECOND, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 10 * HOUR],
    },
    timeoutMs: 15 * SECOND,
    disableAfterMs: 5 * DAY,
    aliasPrefix: 'svix',
  },
  'simpler-submit': {
    ...common,
    ...simplerHeaders,
    maxAttempts: 4,
    backoff: { type: 'exponential', initialMs: SECOND, factor: 2, maxMs: 3 * SECOND },
    timeoutMs: 30 * SECOND,
    terminalStatuses: ['3xx', '4xx'],
  },
  'simpler-webhook': {
    ...common,
    ...simplerHeaders,
    maxAttempts: 7,
    backoff: { type: 'polynomial', unitMs: SECOND, exponent: 4 },
    jitter: 0.1,
    timeoutMs: 120 * SECOND,
  },
  opentiendas: {
    ...common,
    maxAttempts: 5,
    initialDelayMs: 10 * SECOND,
    backoff: { type: 'table', waitsMs: [2 * MINUTE, 10 * MINUTE, HOUR, 10 * HOUR] },
    timeoutMs: 5 * SECOND,
    signature: { header: 'X-Signature', algorithm: 'sha256', encoding: 'hex', prefix: 'sha256=' },
  },
  tokencashflow: {
    ...common,
    maxAttempts: 10,
    backoff: {
      type: 'table',
      waitsMs: [30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR],
      thenMs: DAY,
    },
    timeoutMs: 10 * SECOND,
    idHeader: 'X-TCF-Delivery',
  },
} satisfies Record<string, Policy>;
