import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { isErrorCode, messageOf, PostriderError } from '../core/errors';
import { DataFolder } from '../dev/data-folder';
import type { OutputFlags } from './output';

export interface ApiFlags extends OutputFlags {
  dataDir?: string;
}

/** `body` is a value, or JSON text to send as it is. */
export type Api = <T>(method: string, path: string, body?: object | string) => Promise<T>;

export function localDev({ dataDir }: ApiFlags): DataFolder | undefined {
  return dataDir === undefined ? DataFolder.find() : new DataFolder(dataDir);
}

/** The REST API at `POSTRIDER_URL`, or else that of a local `dev`. */
export function connectApi(flags: ApiFlags): Api {
  const remote = process.env.POSTRIDER_URL?.trim();
  // A local key is never sent to another server.
  const dev = remote ? undefined : localDev(flags);
  const base = (remote || dev?.notes().url || 'http://127.0.0.1:8080').replace(/\/+$/, '');
  const key = process.env.POSTRIDER_API_KEY?.trim() || dev?.keys().POSTRIDER_API_KEY;
  const advice = 'Run `postrider dev`, or set POSTRIDER_URL and POSTRIDER_API_KEY.';

  return async (method, path, body) => {
    if (!key) throw new PostriderError('api_unavailable', `There is no API key to use. ${advice}`);
    let status: number | undefined;
    let answer: { code?: unknown; detail?: string } | undefined;
    try {
      // Not fetch, which takes longer to load than a whole command takes to run.
      const { request } = await (base.startsWith('https:') ? import('node:https') : import('node:http'));
      const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
      const outgoing = request(base + path, { method, headers }).end(
        typeof body === 'object' ? JSON.stringify(body) : body,
      );
      const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
      status = response.statusCode;
      answer = JSON.parse((await text(response)) || '{}');
    } catch (error) {
      throw new PostriderError(
        'api_unavailable',
        `Postrider does not answer at ${base} (${messageOf(error)}). ${advice}`,
      );
    }
    if (status !== undefined && status < 300) return answer as never;
    if (isErrorCode(answer?.code)) throw new PostriderError(answer.code, answer.detail ?? '');
    throw new PostriderError('api_unavailable', `${base} answered ${status}, and not as Postrider does. ${advice}`);
  };
}

/** A query string from the values that are set. */
export function queryOf(values: Record<string, unknown>): string {
  const given = Object.entries(values).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return `?${new URLSearchParams(given)}`;
}
