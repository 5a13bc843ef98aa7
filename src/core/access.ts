import { PostriderError } from './errors';

/** What an account's token may do. Each includes the one before. */
export const ACCESS_LEVELS = ['read', 'retry', 'manage'] as const;
export type Access = (typeof ACCESS_LEVELS)[number];

/** What an operator's key may do, in every account. Each includes the one before. */
export const ROLES = ['viewer', 'sender', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** A token's access, or a key's role. */
export type Grant = { access: Access; role: null } | { access: null; role: Role };

/** The least that a token and a key must have. Left out: no token, and only an admin. */
export interface Need {
  access?: Access;
  role?: Role;
}

export const READ = { access: 'read', role: 'viewer' } as const;
export const RETRY = { access: 'retry', role: 'sender' } as const;
export const MANAGE = { access: 'manage' } as const;
/** An account's events may hold what none of its endpoints was sent, so they are for tokens that could get them anyway. */
export const READ_EVENTS = { access: 'manage', role: 'viewer' } as const;
export const REPLAY = { access: 'manage', role: 'sender' } as const;
export const VIEWER = { role: 'viewer' } as const;
export const SENDER = { role: 'sender' } as const;
export const ADMIN = { role: 'admin' } as const;

export function allows(grant: Grant, { access, role = 'admin' }: Need): boolean {
  if (grant.role !== null) return ROLES.indexOf(grant.role) >= ROLES.indexOf(role);
  return access !== undefined && ACCESS_LEVELS.indexOf(grant.access) >= ACCESS_LEVELS.indexOf(access);
}

export interface OperatorKey {
  id: string;
  name: string;
  role: Role;
  createdAt: string;
}

/** Merchants read these, so they name nothing that only the operator has. */
export function forbidden(what = 'This link or token does not allow that.'): PostriderError {
  return new PostriderError('forbidden', `${what} Ask the sender of your webhooks.`);
}

export function lockedEndpoint(): PostriderError {
  return forbidden('This endpoint is locked, so only its sender can change it or read its secret.');
}
