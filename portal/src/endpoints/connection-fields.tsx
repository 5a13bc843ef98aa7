import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Endpoint } from '../../../src/core/endpoint';
import { Input, Select, TextArea } from '../ui/field';

/** How the sender proves itself to the receiver. */
export function ConnectionFields({ endpoint }: { endpoint?: Endpoint }): VNode {
  return (
    <>
      <Select
        label="Signature"
        name="signing"
        hint={endpoint && 'A change makes a new key. The old one signs beside it for 24 hours.'}
        initial={endpoint?.signing}
        options={[
          ['hmac', 'Shared secret (HMAC)'],
          ['ed25519', 'Public key (Ed25519)'],
        ]}
      />
      <Credential label="OAuth2" name="oauth2" isStored={endpoint?.hasOauth2} offer="Client credentials">
        <Input label="Token URL" name="oauth2.tokenUrl" type="url" required />
        <div class="field-pairs">
          <Input label="Client id" name="oauth2.clientId" required />
          <Input
            label="Client secret"
            name="oauth2.clientSecret"
            type="password"
            autocomplete="new-password"
            required
          />
          <Input label="Scope" name="oauth2.scope" />
          <Input label="Audience" name="oauth2.audience" />
        </div>
      </Credential>
      <Credential
        label="Certificates"
        name="tls"
        isStored={endpoint?.hasCa || endpoint?.hasClientCertificate}
        offer="Mutual TLS or a private authority"
      >
        <TextArea label="Authority" name="tls.ca" hint="In PEM. It is trusted in place of the public ones." />
        <TextArea label="Client certificate" name="tls.cert" hint="In PEM, with its chain after it." />
        <TextArea label="Private key" name="tls.key" hint="In PEM. It is stored encrypted and never shown again." />
      </Credential>
    </>
  );
}

interface CredentialProps {
  label: string;
  name: string;
  isStored?: boolean;
  offer: string;
  children: ComponentChildren;
}

function Credential({ isStored, offer, children, ...field }: CredentialProps): VNode {
  const [choice, setChoice] = useState('keep');
  const options: [string, string][] = isStored
    ? [
        ['keep', 'Keep what is stored'],
        ['set', 'Replace'],
        ['remove', 'Remove'],
      ]
    : [
        ['keep', 'None'],
        ['set', offer],
      ];
  const hint =
    isStored && choice === 'keep' ? 'A move to another server removes it, unless you give it again.' : undefined;
  return (
    <>
      <Select {...field} hint={hint} options={options} onChange={setChoice} />
      {choice === 'set' && children}
    </>
  );
}
