import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Attempt, type DeliveryRecord, isSettled } from '../../../src/core/delivery';
import type { Page } from '../../../src/core/page';
import { formatDuration } from '../../../src/core/time';
import { listAttempts } from '../api/deliveries';
import { useQuery } from '../state/use-query';
import { formatCount } from '../ui/format';
import { Loaded } from '../ui/loaded';
import { Countdown, Time } from '../ui/time';
import { Verbatim } from '../ui/verbatim';
import { describeAttempt, WAITS } from './wording';

/** The cut leaves out a character that it would split. */
const NEARLY_CUT_BYTES = 16 * 1024 - 4;

/** Newest first: the attempts to come, then each round. */
export function Timeline({ delivery }: { delivery: DeliveryRecord }): VNode {
  return (
    <>
      <Upcoming delivery={delivery} />
      {delivery.attempts.length === 0 && !delivery.sendingSince && (
        <p class="note">{isSettled(delivery) ? 'No attempt was made.' : 'No attempt has ended yet.'}</p>
      )}
      <Rounds delivery={delivery} data={delivery.attempts.toReversed()} nextCursor={delivery.attemptsCursor} />
    </>
  );
}

function Older({ delivery, cursor }: { delivery: DeliveryRecord; cursor: string }): VNode {
  const query = useQuery(
    ['attempts', delivery.id, cursor],
    (signal) => listAttempts(delivery.id, cursor, signal),
    null,
  );
  return <Loaded query={query}>{(page) => <Rounds delivery={delivery} {...page} />}</Loaded>;
}

function Rounds({ delivery, data: attempts, nextCursor }: { delivery: DeliveryRecord } & Page<Attempt>): VNode {
  const [showsOlder, setShowsOlder] = useState(false);
  const rounds = [...new Set(attempts.map(({ round }) => round))];
  return (
    <>
      {rounds.map((round) => (
        <div key={round}>
          {delivery.round > 1 && <h3>{round > 1 ? `Round ${round}, started by a retry` : 'Round 1'}</h3>}
          <ol class="timeline">
            {attempts
              .filter((attempt) => attempt.round === round)
              .map((attempt) => (
                <PastAttempt
                  key={attempt.number}
                  attempt={attempt}
                  delivery={delivery}
                  isLatest={attempt === delivery.attempts.at(-1)}
                />
              ))}
          </ol>
        </div>
      ))}
      {nextCursor && showsOlder && <Older delivery={delivery} cursor={nextCursor} />}
      {nextCursor && !showsOlder && (
        <button type="button" onClick={() => setShowsOlder(true)}>
          Show older attempts
        </button>
      )}
    </>
  );
}

function Upcoming({ delivery }: { delivery: DeliveryRecord }): VNode | null {
  const { upcoming, sendingSince, waitingFor } = delivery;
  const [next, ...later] = upcoming;
  if (delivery.isCancelPending) return null;
  const expiry = !isSettled(delivery) &&
    delivery.expiresAt &&
    upcoming.length < delivery.maxAttempts - delivery.attemptCount && (
      <p class="note">
        It expires at <Time at={delivery.expiresAt} />, before {next ? 'any later attempt' : 'its next attempt'}.
      </p>
    );
  if (!next) return expiry || null;
  return (
    <ol class="timeline">
      <li class="upcoming info">
        <div class="attempt-header">
          <strong>
            Attempt {next.number},{' '}
            {sendingSince ? 'under way' : waitingFor ? WAITS[waitingFor].brief : <Countdown to={next.at} />}
          </strong>
          <span class="note">
            <Time at={sendingSince ?? next.at} />
          </span>
        </div>
        {waitingFor && <p>{WAITS[waitingFor].why} Waiting uses no attempt.</p>}
        {later.length > 0 && (
          <details>
            <summary>{formatCount(later.length, 'more attempt')} if it fails</summary>
            <ol class="schedule">
              {later.map(({ number, at }) => (
                <li key={number}>
                  Attempt {number}, about <Time at={at} />
                </li>
              ))}
            </ol>
          </details>
        )}
        {expiry}
      </li>
    </ol>
  );
}

interface PastAttemptProps {
  attempt: Attempt;
  delivery: DeliveryRecord;
  isLatest: boolean;
}

function PastAttempt({ attempt, delivery: { kind, url }, isLatest }: PastAttemptProps): VNode {
  const { number, statusCode, error, location, responseBody } = attempt;
  const succeeded = !error && statusCode !== null && statusCode >= 200 && statusCode < 300;
  return (
    <li class={succeeded ? 'good' : 'bad'}>
      <div class="attempt-header">
        <strong>
          Attempt {number} {succeeded ? 'succeeded' : 'failed'}
        </strong>
        <span class="note">
          <Time at={attempt.startedAt} /> · {formatDuration(attempt.durationMs)}
        </span>
      </div>
      <p>
        {describeAttempt(attempt)}
        {attempt.mayHaveArrived &&
          (kind === 'submission' ? ' This request may have placed the order.' : ' It may have arrived.')}
      </p>
      {location && <p class="note">It pointed to {location}</p>}
      {attempt.url !== url && <p class="note">Sent to {attempt.url}</p>}
      {responseBody && (
        <details open={isLatest}>
          <summary>Answer</summary>
          <Verbatim text={responseBody} />
          {new Blob([responseBody]).size > NEARLY_CUT_BYTES && (
            <p class="note">Only the first 16 KiB of the answer were kept.</p>
          )}
        </details>
      )}
    </li>
  );
}
