import type { Page } from '../core/page';
import { printable } from '../core/printable';

export interface OutputFlags {
  json?: boolean;
}

export function printLines(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** For people, beside the result. */
export function printNote(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** Prints the value as JSON with `--json`, and otherwise the lines for people. */
export function printResult(flags: OutputFlags, value: unknown, lines: () => string[]): void {
  printLines(...(flags.json ? [JSON.stringify(value)] : lines()));
}

export function printPage<T>(flags: OutputFlags, page: Page<T>, lines: (items: T[]) => string[]): void {
  printResult(flags, page, () => lines(page.data));
  if (page.nextCursor && !flags.json) printNote(`For the next page, add --cursor ${page.nextCursor}`);
}

type Cell = string | number | boolean | null | undefined;

export function table(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(cell ?? '-')));
  const widths = cells[0]?.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0))) ?? [];
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** A name and a value on each line, leaving out those that have no value. */
export function fields(values: Record<string, Cell>): string[] {
  return table(Object.entries(values).filter(([, value]) => value !== null && value !== undefined));
}

const BAR_WIDTH = 30;

/** A bar that is redrawn in place on a terminal, and a line for each tenth anywhere else. Without a total, a count. */
export function progressBar(
  label: string,
  total: number | undefined,
  unit = '',
): { update(done: number): void; end(): void } {
  let lastTenth = 0;
  return {
    update(done) {
      const share = total ? Math.min(1, done / total) : 1;
      const bar = `[${'#'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-')}]`;
      const line = `${label} ${total === undefined ? done : `${bar} ${done} of ${total}`} ${unit}`.trimEnd();
      const tenth = Math.floor(total === undefined ? Math.log2(done + 1) : share * 10);
      if (process.stderr.isTTY) process.stderr.write(`\r${line}`);
      else if (tenth > lastTenth) printNote(line);
      lastTenth = tenth;
    },
    end() {
      if (process.stderr.isTTY) process.stderr.write('\n');
    },
  };
}
