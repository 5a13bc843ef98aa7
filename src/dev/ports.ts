import { once } from 'node:events';
import { createServer } from 'node:net';
import { PostriderError } from '../core/errors';

export const LOOPBACK = '127.0.0.1';

export function cannotListen(error: unknown, port: number, flag: string): PostriderError {
  const { code } = error as NodeJS.ErrnoException;
  const cause = code === 'EADDRINUSE' ? 'is in use; stop what is using it, or' : `cannot be opened (${code});`;
  return new PostriderError('invalid_settings', `Port ${port} ${cause} choose another with ${flag}.`);
}

export async function assertPortFree(port: number, flag: string): Promise<void> {
  const server = createServer().listen(port, LOOPBACK);
  await once(server, 'listening').catch((error) => Promise.reject(cannotListen(error, port, flag)));
  await once(server.close(), 'close');
}
