import type { VNode } from 'preact';
import { useContext, useLayoutEffect, useRef } from 'preact/hooks';
import { ADMIN, allows, READ, READ_EVENTS } from '../../../src/core/access';
import { DeliveryPage } from '../deliveries/delivery-page';
import { EndpointPage } from '../endpoints/endpoint-page';
import { EndpointsPage } from '../endpoints/endpoints-page';
import { EventPage } from '../events/event-page';
import { EventTypesPage } from '../events/event-types-page';
import { EventsPage } from '../events/events-page';
import { HistoryPage } from '../history/history-page';
import { JobsPage } from '../jobs/jobs-page';
import { OrdersPage } from '../orders/orders-page';
import { AuditPage } from '../security/audit-page';
import { KeysPage } from '../security/keys-page';
import { signOut } from '../state/credential';
import { dialogs } from '../state/dialog';
import { notice } from '../state/notice';
import { linkTo, useRoute } from '../state/route';
import { restoreScroll } from '../state/scroll';
import { ViewerContext } from '../state/viewer';
import { OpenDialogs } from '../ui/dialog';
import { NotFound } from '../ui/page';
import { Brand } from './brand';
import { Toast } from './toast';

const SECTIONS = [
  { name: 'History', path: '/', List: HistoryPage, item: { prefix: '/deliveries/', Page: DeliveryPage } },
  { name: 'Orders', path: '/orders', List: OrdersPage },
  {
    name: 'Events',
    path: '/events',
    List: EventsPage,
    item: { prefix: '/events/', Page: EventPage },
    need: READ_EVENTS,
  },
  { name: 'Endpoints', path: '/endpoints', List: EndpointsPage, item: { prefix: '/endpoints/', Page: EndpointPage } },
  { name: 'Event types', path: '/event-types', List: EventTypesPage },
  { name: 'Jobs', path: '/jobs', List: JobsPage },
  { name: 'Audit', path: '/audit', List: AuditPage, need: ADMIN },
  { name: 'Keys', path: '/keys', List: KeysPage, need: ADMIN },
];

/** The page around it has signed the merchant in, and is where they sign out. */
const IS_EMBEDDED = top !== self;

export function Shell(): VNode {
  const { path, params } = useRoute();
  const viewer = useContext(ViewerContext);
  const sections = SECTIONS.filter(({ need }) => allows(viewer, need ?? READ));
  const section = sections.find((each) => path === each.path || (each.item && path.startsWith(each.item.prefix)));
  const main = useRef<HTMLElement>(null);

  // What a page load would do: begin at the top, and leave behind what belonged to the page before.
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    restoreScroll();
    return () => {
      dialogs.value = [];
      notice.value = null;
    };
  }, [path, params.pages]);

  return (
    <>
      <header class="top">
        {!IS_EMBEDDED && <Brand />}
        <nav aria-label="Sections">
          {sections.map((each) => (
            <a key={each.path} href={linkTo(each.path)} aria-current={each === section}>
              {each.name}
            </a>
          ))}
        </nav>
        <span class="viewer line note">
          {viewer.account ?? `Operator${viewer.role === 'admin' ? '' : ` (${viewer.role})`}`}
        </span>
        {!IS_EMBEDDED && (
          <button type="button" class="small" onClick={signOut}>
            Sign out
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {!section ? (
          <NotFound what="page" />
        ) : section.item && path !== section.path ? (
          <section.item.Page key={path} id={path.slice(section.item.prefix.length)} />
        ) : (
          <section.List />
        )}
      </main>
      <OpenDialogs />
      <Toast />
    </>
  );
}
