import { setTimeout } from 'node:timers/promises';
import { isOpen } from '../client/runs';
import { FRESH_LOOK_MS } from '../core/attempt-protocol';
import type { ErasureScope } from '../core/erasure';
import { erasureSchema } from '../core/filter';
import { randomId } from '../core/ids';
import { codeSpan } from '../core/summary';
import { MINUTE, toIso } from '../core/time';
import { validate } from '../core/validate';
import type { Services } from '../sending/services';
import type { JobEntry } from '../store/jobs';
import { audited } from './audited';

export class ErasureOperations {
  constructor(private readonly services: Services) {}

  /** How many deliveries an erasure would now cover. */
  count(request: ErasureScope): Promise<number> {
    return this.services.store.history.count(validate(erasureSchema, request));
  }

  /** Once this resolves, no attempt of what it covers begins. The job then deletes it. */
  async start(request: ErasureScope): Promise<{ jobId: string; matched: number }> {
    const scope = validate(erasureSchema, request);
    const matched = await this.count(scope);
    const at = Date.now();
    const { account } = scope;
    const entry = {
      id: randomId('job'),
      type: 'erasure',
      account,
      scope: JSON.stringify({ ...scope, until: toIso(at + 1) }),
    };
    await audited(this.services, async ({ erasures, jobs }, note) => {
      await erasures.begin(scope, at);
      await jobs.add(entry);
      await note('job.erasure', entry.id, account);
    });
    await Promise.all([this.launch(entry, matched), setTimeout(FRESH_LOOK_MS)]);
    return { jobId: entry.id, matched };
  }

  /** Starts again those whose workflow never started, or was terminated. */
  async resumeInterrupted(): Promise<void> {
    const { store, runs } = this.services;
    for (const entry of await store.jobs.unendedErasures()) {
      const run = await runs.describe(entry.id);
      if (run ? isOpen(run) : entry.createdAt > Date.now() - MINUTE) continue;
      await this.launch(entry, await store.history.count(JSON.parse(entry.scope ?? '{}')));
    }
  }

  private async launch({ id, account }: JobEntry, matched: number): Promise<void> {
    const staticSummary = `Erase ${matched} deliveries of ${codeSpan(account ?? '', 60)}`;
    await this.services.runs.launch('erasure', id, [{ account, matched }], { staticSummary });
  }
}
