import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';

export function percentile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil(sorted.length * share) - 1)] ?? Number.NaN;
}

export function median(values: number[]): number {
  return percentile(values, 0.5);
}

/** How long `work` takes, in milliseconds. */
export async function timed(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export async function repeated<T>(count: number, work: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < count; index++) results.push(await work(index));
  return results;
}

/** Calls `work` `count` times from this many senders, each waiting for its answer. */
export async function inParallel(
  count: number,
  work: (index: number) => Promise<unknown>,
  senders = 32,
): Promise<void> {
  await Readable.from(Array(count).keys()).forEach(async (index: number) => void (await work(index)), {
    concurrency: senders,
  });
}

/** Calls `work` at a steady rate while `goOn` holds, without waiting for answers, so that a stall is not hidden. */
export async function atRate<T>(
  perSecond: number,
  goOn: (index: number) => boolean,
  work: (index: number) => Promise<T>,
): Promise<T[]> {
  const startedAt = performance.now();
  const calls: Promise<T>[] = [];
  for (let index = 0; goOn(index); index++) {
    calls.push(work(index));
    const earlyMs = startedAt + ((index + 1) * 1000) / perSecond - performance.now();
    if (earlyMs > 0) await setTimeout(Math.max(earlyMs, 5));
  }
  return Promise.all(calls);
}

// These read Linux's /proc.

export function cpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

export function peakMemoryMb(pid: number): number {
  return memoryMb(pid, 'VmHWM');
}

export function memoryMb(pid: number, field = 'VmRSS'): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export function childRunning(pid: number, command: string): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  return Number(children.find((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes(command)));
}

/** JSON of this many bytes. */
export function bodyOfSize(bytes: number): string {
  const line = '{"sku":"A-1042","title":"Ceramic mug, blue","quantity":2,"price":1450},';
  const items = line.repeat(Math.floor((bytes - 25) / line.length)).slice(0, -1);
  return `{"items":[${items}],"note":"${'x'.repeat(bytes - items.length - 22)}"}`;
}
