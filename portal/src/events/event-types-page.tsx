import type { VNode } from 'preact';
import type { EventType } from '../../../src/core/event';
import type { Page } from '../../../src/core/page';
import { listEventTypes } from '../api/events';
import { type Query, useQuery } from '../state/use-query';
import { useIsOperator } from '../state/viewer';
import { CopyButton } from '../ui/copy-button';
import { Empty, Loaded } from '../ui/loaded';
import { Card, PageHeader } from '../ui/page';
import { Verbatim } from '../ui/verbatim';

export function useEventTypes(): Query<Page<EventType>> {
  return useQuery(['event types'], listEventTypes, () => false);
}

export function EventTypesPage(): VNode {
  const advice = useIsOperator() ? (
    <>
      Describe one with <code>postrider event-types put</code>.
    </>
  ) : (
    'The sender has yet to describe its events.'
  );
  return (
    <>
      <PageHeader title="Event types" lead="What each kind of event means, and what it looks like." />
      <Loaded query={useEventTypes()}>
        {({ data }) =>
          data.length === 0 ? (
            <Empty title="The catalogue is empty">{advice}</Empty>
          ) : (
            data.map(({ name, description, exampleText }) => (
              <Card
                key={name}
                title={name}
                aside={exampleText && <CopyButton text={exampleText} what={`the example of ${name}`} />}
              >
                <p>{description}</p>
                {exampleText && <Verbatim text={exampleText} />}
              </Card>
            ))
          )
        }
      </Loaded>
    </>
  );
}
