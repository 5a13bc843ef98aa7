import type { VNode } from 'preact';
import type { LineSummary } from '../../../src/core/line';
import { readLine } from '../api/endpoints';
import { WAITS } from '../deliveries/wording';
import { useQuery } from '../state/use-query';
import { Loaded } from '../ui/loaded';
import { Card, Facts } from '../ui/page';
import { Age, Time } from '../ui/time';

export function LineCard({ endpointId }: { endpointId: string }): VNode {
  const query = useQuery(['line', endpointId], (signal) => readLine(endpointId, signal));
  return (
    <Card title="Line">
      <Loaded query={query}>{(line) => <Line {...line} />}</Loaded>
    </Card>
  );
}

function Line({ length, behindKey, oldestSince, waitingFor, heldUntil }: LineSummary): VNode {
  const facts = {
    'In line': length > 0 && length.toLocaleString(),
    'Behind their key': behindKey > 0 && behindKey.toLocaleString(),
    'Oldest due': oldestSince && <Age at={oldestSince} />,
    'Paused until': heldUntil && <Time at={heldUntil} />,
  };
  return (
    <>
      <Facts facts={facts} />
      <p class="note">{waitingFor ? WAITS[waitingFor].why : 'No delivery is waiting for its turn.'}</p>
    </>
  );
}
