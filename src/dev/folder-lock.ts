import Sqlite from 'better-sqlite3';
import { PostriderError } from '../core/errors';
import type { DataFolder } from './data-folder';

/** Keeps a second `dev` out of a folder. SQLite's file lock ends with the process, however that ends. */
export function lockFolder(folder: DataFolder): () => void {
  const lock = new Sqlite(folder.file('dev.lock'), { timeout: 0 });
  try {
    lock.exec('begin exclusive');
  } catch {
    throw new PostriderError(
      'invalid_settings',
      `Another \`postrider dev\` is using ${folder.path}; stop it, or choose another --data-dir.`,
    );
  }
  return () => lock.close();
}
