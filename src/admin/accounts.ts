import type { Access } from '../core/access';
import { actorOf } from '../core/audit';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import { invalidField } from '../core/errors';
import { sha256 } from '../core/ids';
import { DAY, toIso } from '../core/time';
import type { Services } from '../sending/services';
import { audited } from './audited';
import { recheckWaiting } from './recheck';

export class AccountOperations {
  constructor(private readonly services: Services) {}

  /** With false, the account's new and waiting webhooks fail at once as `webhooks_unsupported`. */
  async setSupportsWebhooks(account: string, supported: boolean): Promise<void> {
    await audited(this.services, async ({ accounts }, note) => {
      await accounts.setSupportsWebhooks(account, supported);
      await note('account.update', account, account);
    });
    if (!supported) await recheckWaiting(this.services, { account });
  }

  async issueToken(account: string, expiresInMs = DAY, access?: Access): Promise<{ token: string; expiresAt: string }> {
    if (account === OPERATOR_ACCOUNT && access === 'manage') {
      throw invalidField('access', `cannot be manage for ${OPERATOR_ACCOUNT}, whose events tell of every account.`);
    }
    const expiresAt = Date.now() + expiresInMs;
    return audited(this.services, async ({ accounts }, note) => {
      const token = await accounts.issueToken(account, expiresAt, access);
      await note('token.create', actorOf('token', account, sha256(token)), account);
      return { token, expiresAt: toIso(expiresAt) };
    });
  }

  revokeTokens(account: string): Promise<void> {
    return audited(this.services, async ({ accounts }, note) => {
      await accounts.revokeTokens(account);
      await note('token.revoke', account, account);
    });
  }
}
