import { table } from '../../src/cli/output';

type Cell = string | number;

function rounded(value: Cell): string {
  if (typeof value === 'string') return value;
  return value.toLocaleString('en', { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 });
}

export function printTable(title: string, rows: Cell[][]): void {
  console.log(['', title, ...table(rows.map((row) => row.map(rounded))).map((line) => `  ${line}`)].join('\n'));
}

/** A row that holds a figure against its target. */
export function target(what: string, figure: number, relation: 'at least' | 'at most', bound: number): Cell[] {
  const isMet = relation === 'at least' ? figure >= bound : figure <= bound;
  return [what, figure, `${relation} ${rounded(bound)}`, isMet ? 'met' : 'MISSED'];
}

export function printTargets(...rows: Cell[][]): void {
  printTable('Targets', rows);
}
