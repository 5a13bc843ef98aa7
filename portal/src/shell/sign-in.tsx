import type { VNode } from 'preact';
import { signIn } from '../state/credential';
import { Input, textOf } from '../ui/field';
import { PageHeader } from '../ui/page';
import { Brand } from './brand';

export function SignIn({ wasRefused }: { wasRefused?: boolean }): VNode {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    signIn(textOf(new FormData(event.target as HTMLFormElement), 'key'));
  }

  return (
    <main class="sign-in">
      <Brand />
      <form class="card" onSubmit={submit}>
        <PageHeader title="Sign in" />
        {wasRefused && (
          <p class="banner bad" role="alert">
            The key is wrong, or the link has expired or been revoked. Check what you pasted, or ask for a new link.
          </p>
        )}
        <Input
          label="API key, token or portal link"
          hint="It stays in this tab until you close it."
          name="key"
          type="password"
          autocomplete="current-password"
          required
          ref={focus}
        />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
      <p class="note">If you receive webhooks from this service, open the portal link that it gave you.</p>
    </main>
  );
}

function focus(input: HTMLInputElement | null): void {
  input?.focus();
}
