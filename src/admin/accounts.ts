import type { Access } from '../core/access';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import { invalidField } from '../core/errors';
import { DAY, toIso } from '../core/time';
import type { Services } from '../sending/services';
import { recheckWaiting } from './recheck';

export class AccountOperations {
  constructor(private readonly services: Services) {}

  /** With false, the account's new and waiting webhooks fail at once as `webhooks_unsupported`. */
  async setSupportsWebhooks(account: string, supported: boolean): Promise<void> {
    await this.services.store.accounts.setSupportsWebhooks(account, supported);
    if (!supported) await recheckWaiting(this.services, { account });
  }

  async issueToken(account: string, expiresInMs = DAY, access?: Access): Promise<{ token: string; expiresAt: string }> {
    if (account === OPERATOR_ACCOUNT && access === 'manage') {
      throw invalidField('access', `cannot be manage for ${OPERATOR_ACCOUNT}, whose events tell of every account.`);
    }
    const expiresAt = Date.now() + expiresInMs;
    return {
      token: await this.services.store.accounts.issueToken(account, expiresAt, access),
      expiresAt: toIso(expiresAt),
    };
  }

  revokeTokens(account: string): Promise<void> {
    return this.services.store.accounts.revokeTokens(account);
  }
}
