import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Endpoint } from '../../../src/core/endpoint';
import { type Previewed, previewEvents } from '../api/events';
import { useEventTypes } from '../events/event-types-page';
import { Badge } from '../ui/badge';
import { Input, Select, TextArea, textOf } from '../ui/field';
import { formatCount } from '../ui/format';
import { Loaded } from '../ui/loaded';
import { initialValues, subscriptionIn } from './form-values';

const TAKES: [string, string][] = [
  ['all', 'Every type'],
  ['chosen', 'Chosen types'],
  ['none', 'None; it is for orders'],
];

/** Which events an endpoint takes: by type, and by content. */
export function SubscriptionFields({ endpoint }: { endpoint?: Endpoint }): VNode {
  const types = endpoint?.eventTypes;
  const initial = !types ? 'all' : types.length > 0 ? 'chosen' : 'none';
  const [takes, setTakes] = useState<string>(initial);
  return (
    <>
      <Select label="Events" name="takes" initial={initial} options={TAKES} onChange={setTakes} />
      {takes === 'chosen' && <Picker chosen={types ?? []} />}
      {takes !== 'none' && (
        <>
          <TextArea
            label="Filter"
            name="filter"
            hint="Optional. A condition on the event's JSON, with $eq, $ne, $gt, $gte, $lt, $lte, $in, $exists and $or."
            placeholder='{"data.amount": {"$gte": 100}}'
            defaultValue={initialValues(endpoint).filter}
          />
          <Preview account={endpoint?.account} />
        </>
      )}
    </>
  );
}

function Picker({ chosen }: { chosen: string[] }): VNode {
  const query = useEventTypes();
  // Until the catalogue is there, saving must keep what is chosen.
  if (!query.data && !query.error) return <input type="hidden" name="eventTypes" value={chosen.join()} />;
  const catalogue = query.data?.data ?? [];
  const others = chosen.filter((type) => !catalogue.some(({ name }) => name === type));
  return (
    <>
      <Loaded query={query}>
        {() =>
          catalogue.length > 0 && (
            <fieldset class="picker">
              <legend>From the catalogue</legend>
              {catalogue.map(({ name, description }) => (
                <label key={name} class="check">
                  <input type="checkbox" name="picked" value={name} defaultChecked={chosen.includes(name)} />
                  {name} <span class="note line">{description}</span>
                </label>
              ))}
            </fieldset>
          )
        }
      </Loaded>
      <Input
        label="Event types"
        name="eventTypes"
        hint="Any that are not listed, with commas. payment.* takes all that start so."
        defaultValue={others.join(', ')}
      />
    </>
  );
}

function Preview({ account }: { account?: string }): VNode {
  const [outcome, setOutcome] = useState<Previewed[] | Error>();

  async function preview({ currentTarget }: MouseEvent): Promise<void> {
    const form = new FormData((currentTarget as HTMLButtonElement).form ?? undefined);
    try {
      setOutcome(
        (await previewEvents({ account: account ?? (textOf(form, 'account') || undefined), ...subscriptionIn(form) }))
          .data,
      );
    } catch (error) {
      setOutcome(error as Error);
    }
  }

  const events = Array.isArray(outcome) ? outcome : undefined;
  return (
    <div class="preview">
      <button type="button" class="small" onClick={preview}>
        Try it on recent events
      </button>
      <p role="status" class={outcome instanceof Error ? 'fault' : undefined}>
        {outcome instanceof Error && outcome.message}
        {events &&
          (events.length === 0
            ? 'No event has been published yet.'
            : `It would take ${events.filter(({ matches }) => matches).length} of the last ${formatCount(events.length, 'event')}.`)}
      </p>
      {events?.map(({ id, eventType, reference, matches }) => (
        <div key={id} class="line">
          <Badge tone={matches ? 'good' : 'quiet'} label={matches ? 'Taken' : 'Not taken'} /> {eventType}{' '}
          <span class="note">{reference ?? id}</span>
        </div>
      ))}
    </div>
  );
}
