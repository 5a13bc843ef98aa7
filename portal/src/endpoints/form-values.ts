import type { Endpoint, EndpointPatch } from '../../../src/core/endpoint';
import { textOf } from '../ui/field';

/** Stands for a policy object, which the form can keep but not edit. No policy's name is this long. */
export const CUSTOM_POLICY = '*'.repeat(256);

/** The form's fields as text; empty for a new endpoint. */
export function initialValues(endpoint?: Endpoint): Record<keyof typeof PARSERS, string> {
  const policy = endpoint?.policy ?? '';
  return {
    account: endpoint?.account ?? '',
    url: endpoint?.url ?? '',
    eventTypes: endpoint?.eventTypes?.join(', ') ?? '',
    policy: typeof policy === 'string' ? policy : CUSTOM_POLICY,
    maxAttempts: String(endpoint?.maxAttempts ?? ''),
    rateLimit: String(endpoint?.rateLimit ?? ''),
    maxConcurrency: String(endpoint?.maxConcurrency ?? ''),
    secret: '',
  };
}

const PARSERS = {
  account: String,
  url: String,
  eventTypes: (text: string) => text.split(/\s*,\s*/).filter(Boolean),
  policy: String,
  maxAttempts: Number,
  rateLimit: Number,
  maxConcurrency: Number,
  secret: String,
};

/** Only what the user changed. The API never returns header values, so sending back what it returned would erase them. */
export function changesOf(form: FormData, endpoint?: Endpoint): EndpointPatch {
  const initial: Record<string, string> = initialValues(endpoint);
  const changes = Object.entries(PARSERS).flatMap(([name, parse]) => {
    const text = textOf(form, name);
    return !form.has(name) || text === initial[name] ? [] : [[name, text === '' ? null : parse(text)]];
  });
  const headers = form.has('headers') ? parseHeaders(textOf(form, 'headers')) : undefined;
  return { ...Object.fromEntries(changes), headers, basicAuth: form.has('removeBasicAuth') ? null : undefined };
}

function parseHeaders(text: string): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [index, line] of text.split('\n').entries()) {
    if (!line.trim()) continue;
    const colon = line.indexOf(':');
    if (colon < 1) throw new Error(`Headers: write line ${index + 1} as "Name: value".`);
    const name = line.slice(0, colon).trim();
    if (headers.has(name)) throw new Error(`Headers: ${name} is there twice. Keep one.`);
    headers.set(name, line.slice(colon + 1).trim());
  }
  return Object.fromEntries(headers);
}
