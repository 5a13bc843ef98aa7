import { ApplicationFailure } from '@temporalio/common';
import { isRefusal } from '../src/core/errors';

/** Turns an error that is the caller's fault into a failure that Temporal does not retry. Its type is the code. */
export function refusingBadInput<Args extends unknown[], T>(
  activity: (...args: Args) => Promise<T>,
): (...args: Args) => Promise<T> {
  return async (...args) => {
    try {
      return await activity(...args);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const { message, code } = error;
      throw ApplicationFailure.create({ message, type: code, nonRetryable: true, category: 'BENIGN' });
    }
  };
}
