import { rootCertificates } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { OAuth2 } from '../core/credentials';
import type { AttemptError } from '../core/delivery';
import { sha256 } from '../core/ids';
import { HOUR, MINUTE, SECOND } from '../core/time';
import { type Exchange, MAX_ANSWER_BYTES, textOf } from '../core/verdict';
import { DEFAULT_HEADERS } from './request-headers';
import type { Responsiveness } from './responsiveness';
import type { Post, Sender } from './sender';

export const TOKEN_TIMEOUT_MS = 10 * SECOND;
const RENEW_AHEAD_MS = MINUTE;
/** For a server that does not say. */
const DEFAULT_LIFE_MS = HOUR;

const grantedSchema = z.object({
  access_token: z.string().regex(/^[\x21-\x7e]{1,16384}$/),
  token_type: z.string().toLowerCase().pipe(z.literal('bearer')).optional(),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
});

/** Only the codes of RFC 6749, 5.2 are passed on. Any other part of the answer may hold a secret. */
const refusalSchema = z.object({
  error: z.enum([
    'invalid_request',
    'invalid_client',
    'invalid_grant',
    'unauthorized_client',
    'unsupported_grant_type',
    'invalid_scope',
  ]),
});

export interface TokenRequest extends Pick<Post, 'isMerchants' | 'tls' | 'limits'> {
  endpointId: string;
  oauth2: OAuth2;
}

export class AccessToken {
  private hasWorked = false;

  constructor(
    readonly authorization: string,
    private renewAt: number,
  ) {}

  get isDue(): boolean {
    return Date.now() >= this.renewAt;
  }

  /** Takes note of a receiver's status. Returns true if it refuses a token that it took before, which a new one will mend. */
  wasRevokedBy(statusCode: number | null): boolean {
    if (statusCode === 401) this.renewAt = 0;
    else if (statusCode !== null) this.hasWorked = true;
    return statusCode === 401 && this.hasWorked;
  }
}

/** A worker's tokens from the client credentials grant (RFC 6749, 4.4). They are kept in memory alone. */
export class AccessTokens {
  private readonly tokens = new LRUCache<string, AccessToken>({ max: 10_000 });
  private readonly underWay = new Map<string, Promise<AccessToken | AttemptError>>();

  constructor(
    private readonly sender: Sender,
    /** A slow token server makes its endpoint slow. */
    private readonly responsiveness: Responsiveness,
  ) {}

  async obtain(request: TokenRequest): Promise<AccessToken | AttemptError> {
    const key = sha256(JSON.stringify([request.endpointId, request.oauth2, request.tls, request.isMerchants]));
    const kept = this.tokens.get(key);
    if (kept && !kept.isDue) return kept;
    const renew = async () => {
      const askedAt = Date.now();
      const exchange = await this.responsiveness.time(request.endpointId, () => this.sender.post(postFor(request)));
      const outcome = readGrant(exchange, askedAt);
      if (!(outcome instanceof AccessToken)) return failureOf(request.oauth2, outcome);
      this.tokens.set(key, outcome);
      return outcome;
    };
    const renewal = this.underWay.get(key) ?? renew().finally(() => this.underWay.delete(key));
    this.underWay.set(key, renewal);
    return renewal;
  }
}

function postFor({ oauth2, tls, limits, isMerchants }: TokenRequest): Post {
  const { tokenUrl, clientId, clientSecret, ...wishes } = oauth2;
  const login = btoa([clientId, clientSecret].map(encodeURIComponent).join(':'));
  return {
    url: tokenUrl,
    isMerchants,
    // A receiver with a private authority often has its tokens from a public server.
    tls: tls?.ca ? { ...tls, ca: [tls.ca, rootCertificates].flat() } : tls,
    headers: {
      ...DEFAULT_HEADERS,
      Accept: 'application/json',
      Authorization: `Basic ${login}`,
      'Content-Type': 'application/x-www-form-urlencoded',
    },
    body: Buffer.from(String(new URLSearchParams({ grant_type: 'client_credentials', ...wishes }))),
    limits: { ...limits, timeoutMs: Math.min(limits.timeoutMs, TOKEN_TIMEOUT_MS) },
    needsAnswer: true,
  };
}

function readGrant(exchange: Exchange, askedAt: number): AccessToken | AttemptError {
  if (exchange.error) return exchange.error;
  const answer = jsonOf(exchange);
  const { data: granted } = grantedSchema.safeParse(answer);
  if (granted && Number(exchange.statusCode) < 300) {
    const lifeMs = granted.expires_in ? granted.expires_in * SECOND : DEFAULT_LIFE_MS;
    return new AccessToken(`Bearer ${granted.access_token}`, askedAt + lifeMs - Math.min(RENEW_AHEAD_MS, lifeMs / 2));
  }
  const cause = refusalSchema.safeParse(answer).data?.error ?? 'no bearer token';
  return { code: 'oauth2', message: `It answered ${exchange.statusCode} (${cause}). Check the endpoint's oauth2.` };
}

function jsonOf(exchange: Exchange): unknown {
  try {
    return JSON.parse(textOf(exchange, MAX_ANSWER_BYTES));
  } catch {
    return undefined;
  }
}

function failureOf({ tokenUrl }: OAuth2, { code, message }: AttemptError): AttemptError {
  return {
    code: code === 'blocked' || code === 'interrupted' ? code : 'oauth2',
    message: `The token server ${new URL(tokenUrl).host} gave no token. ${message.replace('The receiver', 'It')}`,
  };
}
