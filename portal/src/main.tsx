import { render } from 'preact';
import { App } from './shell/app';
import { takeCredentialFromAddress } from './state/credential';
import { address } from './state/route';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/tables.css';
import './styles/details.css';

function followAddress(): void {
  takeCredentialFromAddress();
  address.set(location.hash);
}

addEventListener('hashchange', followAddress);
followAddress();
render(<App />, document.body);
