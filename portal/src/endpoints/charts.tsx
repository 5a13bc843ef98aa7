import type { VNode } from 'preact';
import { formatDuration } from '../../../src/core/time';
import type { Period } from '../api/endpoints';
import type { Tone } from '../ui/badge';
import { attemptsOf, formatLatency } from './health';

const HEIGHT = 100;
/** One failure among thousands of successes must still show. */
const MIN_BAR_HEIGHT = 1.5;

const periodStart = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: 'numeric',
  minute: '2-digit',
});
const startOf = ({ at }: Period): string => periodStart.format(new Date(at));

interface Series {
  name: string;
  tone: Tone;
  measure: (period: Period) => number;
}

const OUTCOMES: Series[] = [
  { name: 'Failed', tone: 'bad', measure: ({ failures }) => failures },
  { name: 'Succeeded', tone: 'good', measure: ({ successes }) => successes },
];
const LATENCY: Series[] = [{ name: 'Mean', tone: 'info', measure: ({ meanDurationMs }) => meanDurationMs ?? 0 }];

export function Charts({ periods }: { periods: Period[] }): VNode {
  return (
    <>
      <BarChart title="Attempts" periods={periods} series={OUTCOMES} format={(count) => count.toLocaleString()} />
      <BarChart title="Latency" periods={periods} series={LATENCY} format={formatDuration} />
      <details>
        <summary>Show as a table</summary>
        <table class="figures">
          <thead>
            <tr>
              {['From', 'Succeeded', 'Failed', 'Mean latency'].map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {periods
              .filter((period) => attemptsOf(period) > 0)
              .map((period) => (
                <tr key={period.at}>
                  <th scope="row">{startOf(period)}</th>
                  <td>{period.successes.toLocaleString()}</td>
                  <td>{period.failures.toLocaleString()}</td>
                  <td>{formatLatency(period)}</td>
                </tr>
              ))}
          </tbody>
        </table>
      </details>
    </>
  );
}

interface BarChartProps {
  title: string;
  periods: Period[];
  /** Stacked from the bottom. */
  series: Series[];
  format: (value: number) => string;
}

/** The bars stretch to any width. The labels are HTML, so that they keep their size. */
function BarChart({ title, periods, series, format }: BarChartProps): VNode {
  const top = roundUp(
    Math.max(...periods.map((period) => series.reduce((sum, each) => sum + each.measure(period), 0))),
  );
  const [first] = periods;
  return (
    <figure class="chart">
      <figcaption>
        <strong>{title}</strong>
        {series.map(({ name, tone }) => (
          <span key={name} class={`legend ${tone}`}>
            {name}
          </span>
        ))}
      </figcaption>
      <div class="y-axis" aria-hidden="true">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <svg
        role="img"
        aria-label={`${title} over time. The table below has the figures.`}
        viewBox={`0 0 ${periods.length} ${HEIGHT}`}
        preserveAspectRatio="none"
      >
        <path class="grid" d={[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${periods.length}`).join('')} />
        {periods.map((period, x) => {
          let y = HEIGHT;
          return (
            <g key={period.at}>
              <title>
                {[startOf(period), ...series.map((each) => `${each.name}: ${format(each.measure(period))}`)].join('\n')}
              </title>
              <rect class="slot" x={x} width={1} height={HEIGHT} />
              {series.map((each) => {
                const value = each.measure(period);
                const height = value && Math.max(MIN_BAR_HEIGHT, (value / top) * HEIGHT);
                y -= height;
                return <rect key={each.name} class={each.tone} x={x + 0.15} y={y} width={0.7} height={height} />;
              })}
            </g>
          );
        })}
      </svg>
      <div class="x-axis" aria-hidden="true">
        <span>{first && startOf(first)}</span>
        <span>now</span>
      </div>
    </figure>
  );
}

/** The next round number whose half is also whole. */
function roundUp(value: number): number {
  const step = 2 * 10 ** Math.floor(Math.log10(Math.max(1, value / 2)));
  return Math.max(1, Math.ceil(value / step)) * step;
}
