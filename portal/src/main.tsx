import { render } from 'preact';
import { App } from './shell/app';
import { shareCredentialWithTabs, takeCredentialFromAddress } from './state/credential';
import { keepFocusNearby } from './state/focus';
import { address } from './state/route';
import { enterHistoryEntry } from './state/scroll';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/tables.css';
import './styles/details.css';

function followAddress(): void {
  takeCredentialFromAddress();
  enterHistoryEntry();
  address.value = location.hash;
}

addEventListener('hashchange', followAddress);
followAddress();
keepFocusNearby();
void shareCredentialWithTabs().then(() => render(<App />, document.body));
