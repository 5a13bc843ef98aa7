import { PostriderError } from './errors';

/** What an account's token may do. Each includes the one before. */
export const ACCESS_LEVELS = ['read', 'retry', 'manage'] as const;
export type Access = (typeof ACCESS_LEVELS)[number];

export function allows(granted: Access, needed: Access): boolean {
  return ACCESS_LEVELS.indexOf(granted) >= ACCESS_LEVELS.indexOf(needed);
}

/** Merchants read these, so they name nothing that only the operator has. */
export function forbidden(what = 'This link or token does not allow that.'): PostriderError {
  return new PostriderError('forbidden', `${what} Ask the sender of your webhooks.`);
}

export function lockedEndpoint(): PostriderError {
  return forbidden('This endpoint is locked, so only its sender can change it or read its secret.');
}
