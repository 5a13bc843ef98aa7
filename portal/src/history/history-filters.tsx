import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { MINUTE, toIso } from '../../../src/core/time';
import { FAILED_STATUSES } from '../deliveries/status';
import { STATUS_BADGES } from '../deliveries/wording';
import { linkTo, linkToFiltered, type Params, useRoute } from '../state/route';
import { useIsOperator } from '../state/viewer';
import { Input, Select, textOf } from '../ui/field';
import { FilterForm, Tabs } from '../ui/filters';

const STATUS_TABS: [string, string][] = [
  ['', 'All'],
  [FAILED_STATUSES.join(), 'All failures'],
  ...Object.entries(STATUS_BADGES).map(([status, { label }]): [string, string] => [status, label]),
];

const KINDS: [string, string][] = [
  ['', 'Any'],
  ['webhook', 'Webhooks'],
  ['submission', 'Orders'],
];

const LABELS = {
  eventType: 'Event type',
  account: 'Account',
  endpointId: 'Endpoint id',
  kind: 'Kind',
  since: 'From',
  until: 'Before',
};

export function HistoryFilters(): VNode {
  const route = useRoute();
  const { params } = route;
  const [isExpanded, setExpanded] = useState(false);
  const applied = Object.entries(LABELS).filter(([name]) => params[name]);
  const field = (name: keyof typeof LABELS) => ({ name, label: LABELS[name] });
  return (
    <>
      <FilterForm read={readFilters}>
        <input
          type="search"
          name="search"
          aria-label="Search by id or reference"
          placeholder="Id or reference"
          autocomplete="off"
          defaultValue={params.search ?? ''}
        />
        <button type="submit">Search</button>
        <button type="button" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          Filters
        </button>
        <div class="more-filters card" hidden={!isExpanded}>
          <Input {...field('eventType')} defaultValue={params.eventType ?? ''} />
          {useIsOperator() && <Input {...field('account')} defaultValue={params.account ?? ''} />}
          <Input {...field('endpointId')} defaultValue={params.endpointId ?? ''} />
          <Select key={params.kind} {...field('kind')} options={KINDS} initial={params.kind} />
          <Input {...field('since')} type="datetime-local" defaultValue={toLocalInput(params.since)} />
          <Input {...field('until')} type="datetime-local" defaultValue={toLocalInput(params.until)} />
          <button type="submit" class="primary">
            Apply
          </button>
        </div>
      </FilterForm>
      {applied.length > 0 && (
        <div class="actions">
          {applied.map(([name, label]) => (
            <a key={name} class="chip" href={linkToFiltered(route, { [name]: undefined })}>
              <span class="visually-hidden">Remove the filter </span>
              {label}: {shownValue(name, params[name])} <span aria-hidden="true">×</span>
            </a>
          ))}
          <a href={linkTo('/')}>Clear all</a>
        </div>
      )}
      <Tabs label="Status" param="status" options={STATUS_TABS} />
    </>
  );
}

function isTime(name: string): boolean {
  return name === 'since' || name === 'until';
}

function readFilters(form: FormData): Params {
  return Object.fromEntries(
    ['search', ...Object.keys(LABELS)].map((name) => {
      const text = textOf(form, name);
      return [name, text && isTime(name) ? (new Date(text).toJSON() ?? text) : text];
    }),
  );
}

function shownValue(name: string, value: string | undefined): string | undefined {
  if (isTime(name)) return toLocalInput(value).replace('T', ' ');
  return name === 'kind' ? KINDS.find(([kind]) => kind === value)?.[1] : value;
}

/** The address holds UTC, so that a shared link means the same everywhere; the field shows local time. */
function toLocalInput(time = ''): string {
  const date = new Date(time);
  const local = date.getTime() - date.getTimezoneOffset() * MINUTE;
  return Number.isNaN(local) ? '' : toIso(local).slice(0, 'YYYY-MM-DDTHH:MM'.length);
}
