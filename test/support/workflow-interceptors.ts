import { upsertMemo, type WorkflowInterceptorsFactory } from '@temporalio/workflow';

export const interceptors: WorkflowInterceptorsFactory = () => ({
  inbound: [
    {
      execute(input, next) {
        upsertMemo({ note: 'was intercepted' });
        return next(input);
      },
    },
  ],
});
