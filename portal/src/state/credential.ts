import { Store } from './store';

const STORAGE_KEY = 'postrider.credential';
const LINK_PREFIX = '#token=';

/** The API key or an account's token; or, signed out, whether that is because the server refused one. */
export const credential = new Store<{ key: string | null; wasRefused?: boolean }>({
  key: sessionStorage.getItem(STORAGE_KEY),
});

export function signIn(key: string): void {
  // Other characters cannot travel in a header, so no key has them.
  if (/^[\x20-\x7e]+$/.test(key)) {
    sessionStorage.setItem(STORAGE_KEY, key);
    credential.set({ key });
  } else {
    signOut({ wasRefused: true });
  }
}

export function signOut({ wasRefused = false } = {}): void {
  sessionStorage.removeItem(STORAGE_KEY);
  credential.set({ key: null, wasRefused });
}

/** Signs in from a `#token=` link, and replaces the history entry that holds it. */
export function takeCredentialFromAddress(): void {
  const { hash } = location;
  if (!hash.startsWith(LINK_PREFIX)) return;
  history.replaceState(null, '', '#/');
  // A plus in a key is a plus, and not the space that a query string would make of it.
  signIn(new URLSearchParams(hash.slice(1).replaceAll('+', '%2B')).get('token') ?? '');
}
