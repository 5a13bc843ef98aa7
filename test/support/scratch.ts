import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let root: string | undefined;

/** A new, empty folder. It goes when the process that began the run ends. */
export function scratchDirectory() {
  if (!process.env.POSTRIDER_SCRATCH) {
    root = mkdtempSync(join(tmpdir(), 'postrider-'));
    process.env.POSTRIDER_SCRATCH = root;
    process.once('exit', () => root && rmSync(root, { recursive: true, force: true }));
  }
  return mkdtempSync(join(process.env.POSTRIDER_SCRATCH, 'd'));
}
