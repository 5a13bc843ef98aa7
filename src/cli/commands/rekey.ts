import { openStore } from '../../store/store';
import { type ApiFlags, localDev } from '../api-client';
import { printResult, progressBar } from '../output';
import { storeOptionsOf, storeSettings } from '../settings';

/** Works on the database itself, so that no key travels through the API. */
export async function rekey(flags: ApiFlags): Promise<void> {
  const dev = flags.dataDir === undefined ? undefined : localDev(flags);
  const store = await openStore(storeOptionsOf(storeSettings({ POSTRIDER_DATABASE_URL: dev?.databaseUrl() })));
  let bar: ReturnType<typeof progressBar> | undefined;
  let done = { checked: 0, moved: 0 };
  for await (const { total, checked, moved } of store.rekey()) {
    bar ??= progressBar('Checked', total, 'endpoints');
    bar.update(Math.min(checked, total));
    done = { checked, moved };
  }
  bar?.end();
  await store.erasures.scrub();
  await store.close();
  printResult(flags, done, () => [
    `${done.moved} of ${done.checked} endpoints were moved. All are now under POSTRIDER_ENCRYPTION_KEY, and POSTRIDER_OLD_ENCRYPTION_KEYS can go.`,
  ]);
}
