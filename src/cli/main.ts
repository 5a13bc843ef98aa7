#!/usr/bin/env node
import { messageOf, PostriderError } from '../core/errors';
import { printNote } from './output';
import { createProgram } from './program';

// Name look-ups get half of this pool. With Node's 4 threads, two dead name servers would hold up every destination.
if (['dev', 'serve', 'worker'].includes(process.argv[2] ?? '')) process.env.UV_THREADPOOL_SIZE ??= '128';

// `postrider deliveries list | head` is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

void createProgram()
  .parseAsync()
  .catch((error) => {
    const code = error instanceof PostriderError ? error.code : 'internal_error';
    const message = messageOf(error);
    printNote(process.argv.includes('--json') ? JSON.stringify({ code, message }) : `${code}: ${message}`);
    process.exitCode = 1;
  })
  // Once the output is out, nothing that is left open, such as a worker that cannot reach Temporal, may keep us.
  .then(() => process.stdout.write('', () => process.exit()));
