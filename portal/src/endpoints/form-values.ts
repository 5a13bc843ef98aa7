import type { Endpoint, EndpointPatch } from '../../../src/core/endpoint';
import { textOf } from '../ui/field';

/** Stands for a policy object, which the form can keep but not edit. No policy's name is this long. */
export const CUSTOM_POLICY = '*'.repeat(256);

const PARSERS = {
  account: String,
  url: String,
  description: String,
  filter: parseFilter,
  metadata: (text: string) => parsePairs('metadata', text),
  policy: String,
  maxAttempts: Number,
  rateLimit: Number,
  maxConcurrency: Number,
  secret: String,
  signing: String,
};

/** The form's fields as text; empty for a new endpoint. */
export function initialValues(endpoint?: Endpoint): Record<keyof typeof PARSERS, string> {
  const policy = endpoint?.policy ?? '';
  return {
    account: endpoint?.account ?? '',
    url: endpoint?.url ?? '',
    description: endpoint?.description ?? '',
    filter: endpoint?.filter ? JSON.stringify(endpoint.filter) : '',
    metadata: Object.entries(endpoint?.metadata ?? {})
      .map((pair) => pair.join(': '))
      .join('\n'),
    policy: typeof policy === 'string' ? policy : CUSTOM_POLICY,
    maxAttempts: String(endpoint?.maxAttempts ?? ''),
    rateLimit: String(endpoint?.rateLimit ?? ''),
    maxConcurrency: String(endpoint?.maxConcurrency ?? ''),
    secret: '',
    signing: endpoint?.signing ?? 'hmac',
  };
}

/** Only what the user changed, so that it undoes nothing that somebody else has changed meanwhile. */
export function changesOf(form: FormData, endpoint?: Endpoint): EndpointPatch {
  const initial: Record<string, string> = initialValues(endpoint);
  const changes = Object.entries(PARSERS).flatMap(([name, parse]) => {
    const text = textOf(form, name).replaceAll('\r\n', '\n');
    return !form.has(name) || text === initial[name]?.trim() ? [] : [[name, text === '' ? null : parse(text)]];
  });
  const { eventTypes } = subscriptionIn(form);
  const asText = (types: string[] | null = null) => JSON.stringify(types?.toSorted());
  const locked = form.has('showsLock') ? !form.has('unlocked') : undefined;
  const headers = textOf(form, 'headers');
  return {
    ...Object.fromEntries(changes),
    eventTypes: asText(eventTypes) === asText(endpoint?.eventTypes) ? undefined : eventTypes,
    locked: locked === (endpoint?.locked ?? true) ? undefined : locked,
    headers: headers || form.has('replaceHeaders') ? parsePairs('headers', headers) : undefined,
    basicAuth: form.has('removeBasicAuth') ? null : undefined,
    oauth2: credentialIn(form, 'oauth2'),
    tls: credentialIn(form, 'tls'),
  };
}

/** The fields named `name.…` that are filled in. The server checks them. */
function credentialIn<Name extends 'oauth2' | 'tls'>(form: FormData, name: Name): EndpointPatch[Name] {
  const choice = textOf(form, name);
  if (choice !== 'set') return choice === 'remove' ? null : undefined;
  const filled = [...form.keys()].filter((key) => key.startsWith(`${name}.`) && textOf(form, key));
  return Object.fromEntries(
    filled.map((key) => [key.slice(name.length + 1), textOf(form, key)]),
  ) as EndpointPatch[Name];
}

export function subscriptionIn(form: FormData): Pick<Endpoint, 'eventTypes' | 'filter'> {
  const takes = textOf(form, 'takes');
  const chosen = [
    ...form.getAll('picked').map(String),
    ...textOf(form, 'eventTypes')
      .split(/\s*,\s*/)
      .filter(Boolean),
  ];
  if (takes === 'chosen' && chosen.length === 0) throw new Error('eventTypes: choose at least one, or take no events.');
  const filter = textOf(form, 'filter');
  return { eventTypes: takes === 'all' ? null : [...new Set(chosen)], filter: filter ? parseFilter(filter) : null };
}

function parseFilter(text: string): Endpoint['filter'] {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('filter: is not valid JSON. Write it like {"data.amount": {"$gte": 100}}.');
  }
}

function parsePairs(field: string, text: string): Record<string, string> {
  const pairs = new Map<string, string>();
  for (const [index, line] of text.split('\n').entries()) {
    if (!line.trim()) continue;
    const colon = line.indexOf(':');
    if (colon < 1) throw new Error(`${field}: write line ${index + 1} as "Name: value".`);
    const name = line.slice(0, colon).trim();
    if (pairs.has(name)) throw new Error(`${field}: ${name} is there twice. Keep one.`);
    pairs.set(name, line.slice(colon + 1).trim());
  }
  return Object.fromEntries(pairs);
}
