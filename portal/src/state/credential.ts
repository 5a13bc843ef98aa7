import { signal } from '@preact/signals';
import { notice } from './notice';
import { address } from './route';
import { queries } from './use-query';

const STORAGE_KEY = 'postrider.credential';
const LINK_PREFIX = '#token=';
/** Other characters cannot travel in a header, and no key is longer. */
const KEY_PATTERN = /^[\x20-\x7e]{1,1000}$/;
const ASK_MS = 150;

/** The API key or an account's token; or, signed out, whether that is because the server refused one. */
export const credential = signal<{ key: string | null; wasRefused?: boolean }>({
  key: withStorage((storage) => storage.getItem(STORAGE_KEY)) || null,
});

/** Takes a key, or a whole portal link. */
export function signIn(text: string): void {
  const start = text.indexOf(LINK_PREFIX);
  // A plus in a key is a plus, and not the space that a query string would make of it.
  const key =
    start === -1 ? text : (new URLSearchParams(text.slice(start + 1).replaceAll('+', '%2B')).get('token') ?? '');
  change(KEY_PATTERN.test(key) ? { key } : { key: null, wasRefused: true });
}

/** For a key that the server has refused. The address stays, so that a new key leads back to the page. */
export function dropCredential(): void {
  change({ key: null, wasRefused: true });
}

export function signOut(): void {
  goHome();
  change({ key: null });
}

/** Signs in from a `#token=` link, and replaces the history entry that holds it. */
export function takeCredentialFromAddress(): void {
  const { hash } = location;
  if (!hash.startsWith(LINK_PREFIX)) return;
  goHome();
  signIn(hash);
}

/** A link that is opened in a new tab brings no credential, so that tab asks the others. The last one used wins. */
export async function shareCredentialWithTabs(): Promise<void> {
  const channel = new BroadcastChannel(`${STORAGE_KEY} ${location.pathname}`);
  const offers: { key: string; usedAt: number }[] = [];
  let usedAt = Date.now();
  for (const type of ['pointerdown', 'keydown']) {
    addEventListener(type, () => {
      usedAt = Date.now();
    });
  }
  channel.onmessage = ({ data }) => {
    const { key } = credential.value;
    if (data !== 'ask') offers.push(data);
    else if (key) channel.postMessage({ key, usedAt });
  };
  // A tab that has signed out holds an empty key, and stays signed out.
  if (credential.value.key || withStorage((storage) => storage.getItem(STORAGE_KEY)) === '') return;
  channel.postMessage('ask');
  await new Promise((resolve) => setTimeout(resolve, ASK_MS));
  const [latest] = offers.sort((a, b) => b.usedAt - a.usedAt);
  if (latest && !credential.value.key) signIn(latest.key);
}

function change(next: typeof credential.value): void {
  withStorage((storage) => storage.setItem(STORAGE_KEY, next.key ?? ''));
  if (next.key !== credential.value.key) queries.clear();
  notice.value = null;
  credential.value = next;
}

function goHome(): void {
  history.replaceState(null, '', '#/');
  address.value = location.hash;
}

/** In another site's frame, a browser may refuse all storage. The key then lasts until the frame is reloaded. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
