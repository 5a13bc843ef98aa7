import { type ApiFlags, connectApi } from '../api-client';
import { numberFlag } from '../input';
import { fields, printResult } from '../output';

function pathOf(account: string): string {
  return `/v1/accounts/${encodeURIComponent(account)}`;
}

export async function issueToken(
  account: string,
  flags: ApiFlags & { expiresInMs?: string; access?: string },
): Promise<void> {
  const body = { expiresInMs: numberFlag(flags.expiresInMs), access: flags.access?.toLowerCase() };
  const issued = await connectApi(flags)<Record<string, string>>('POST', `${pathOf(account)}/tokens`, body);
  printResult(flags, issued, () =>
    fields({ token: issued.token, expires: issued.expiresAt, portal: issued.portalUrl }),
  );
}

export async function revokeTokens(account: string, flags: ApiFlags): Promise<void> {
  await connectApi(flags)('DELETE', `${pathOf(account)}/tokens`);
  printResult(flags, { id: account }, () => [`Every token of ${account} is revoked.`]);
}

export async function setWebhooks(account: string, state: 'on' | 'off', flags: ApiFlags): Promise<void> {
  const saved = await connectApi(flags)('PUT', pathOf(account), { webhooksSupported: state === 'on' });
  printResult(flags, saved, () => [`Webhooks are ${state} for ${account}.`]);
}
