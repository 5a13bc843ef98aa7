import type { VNode } from 'preact';
import { MINUTE } from '../../../src/core/time';
import { type Period, readHourlyStats } from '../api/endpoints';
import { useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { Tabs } from '../ui/filters';
import { Empty, Loaded } from '../ui/loaded';
import { Card, Facts } from '../ui/page';
import { Charts } from './charts';
import { attemptsOf, formatLatency, formatSuccessRate, regroup, total } from './health';

const RANGES = [
  { name: '24h', label: '24 hours', hours: 24, hoursPerBar: 1 },
  { name: '7d', label: '7 days', hours: 7 * 24, hoursPerBar: 6 },
  { name: '30d', label: '30 days', hours: 30 * 24, hoursPerBar: 24 },
] as const;

export function HealthCard({ endpointId }: { endpointId: string }): VNode {
  const { range } = useRoute().params;
  const { hours, hoursPerBar } = RANGES.find(({ name }) => name === range) ?? RANGES[0];
  const query = useQuery(
    ['health', endpointId, hours],
    (signal) => readHourlyStats(endpointId, hours, signal),
    () => MINUTE / 4,
  );
  const tabs = <Tabs label="Period" param="range" options={RANGES.map(({ name, label }) => [name, label])} />;
  return (
    <Card title="Health" aside={tabs}>
      <Loaded query={query}>{({ data }) => <Health periods={regroup(data, hoursPerBar)} />}</Loaded>
    </Card>
  );
}

function Health({ periods }: { periods: Period[] }): VNode {
  const counts = total(periods);
  if (attemptsOf(counts) === 0) {
    return <Empty title="No attempts in this period">Attempts appear here as they are made.</Empty>;
  }
  const figures = {
    'Success rate': formatSuccessRate(counts),
    Succeeded: counts.successes.toLocaleString(),
    Failed: counts.failures.toLocaleString(),
    'Mean latency': formatLatency(counts),
  };
  return (
    <>
      <Facts class="totals" facts={figures} />
      <Charts periods={periods} />
    </>
  );
}
