import type { VNode } from 'preact';
import { readMe } from '../api/me';
import { credential, signOut } from '../state/credential';
import { useQuery } from '../state/use-query';
import { ViewerContext } from '../state/viewer';
import { Loaded } from '../ui/loaded';
import { Shell } from './shell';
import { SignIn } from './sign-in';

export function App(): VNode {
  const { key, wasRefused } = credential.value;
  // Keyed, so that nothing loaded with one credential stays on screen under another.
  return key === null ? <SignIn wasRefused={wasRefused} /> : <SignedIn key={key} />;
}

function SignedIn(): VNode {
  const { data: me, error } = useQuery(['me'], readMe, null);
  return me ? (
    <ViewerContext.Provider value={me}>
      <Shell />
    </ViewerContext.Provider>
  ) : (
    <main>
      <Loaded query={{ error }}>{() => null}</Loaded>
      {error && (
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      )}
    </main>
  );
}
