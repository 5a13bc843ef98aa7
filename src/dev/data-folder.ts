import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { PostriderError } from '../core/errors';
import { decodeText, parseJson } from '../core/json-text';
import { generateSecret } from '../core/signing';

const DEFAULT_DATA_DIR = '.postrider';

const KEY_MAKERS = {
  POSTRIDER_API_KEY: () => `prk_${randomBytes(24).toString('base64url')}`,
  POSTRIDER_ENCRYPTION_KEY: () => randomBytes(32).toString('base64url'),
  POSTRIDER_SIGNING_SECRET: () => generateSecret(),
};

export type Keys = Partial<Record<keyof typeof KEY_MAKERS, string>>;

/** What `dev` notes of its latest start. */
export interface DevNotes {
  url?: string;
  /** The version of the server that wrote Temporal's database. */
  temporalServer?: string;
}

export function cacheDirectory(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'postrider');
}

/** Where `dev` keeps its keys and both databases. */
export class DataFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = resolve(path);
  }

  /** The folder of a local `dev`: here or in a parent directory, or else wherever one last started. */
  static find(directory = process.cwd()): DataFolder | undefined {
    const folder = new DataFolder(join(directory, DEFAULT_DATA_DIR));
    if (existsSync(folder.file('dev.json'))) return folder;
    if (dirname(directory) !== directory) return DataFolder.find(dirname(directory));
    const { path } = readJson<{ path?: string }>(join(cacheDirectory(), 'last-dev.json'));
    return path === undefined ? undefined : new DataFolder(path);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  databaseUrl(): string {
    return `sqlite:${this.file('postrider.db')}`;
  }

  keys(): Keys {
    return readJson(this.file('keys.json'));
  }

  notes(): DevNotes {
    return readJson(this.file('dev.json'));
  }

  /** Creates the folder, and makes up each key that neither it nor the environment has. Returns all three. */
  prepare(): Keys {
    try {
      if (mkdirSync(this.path, { recursive: true, mode: 0o700 })) writeFileSync(this.file('.gitignore'), '*\n');
      const stored = this.keys();
      const keys: Keys = {};
      for (const name of Object.keys(KEY_MAKERS) as (keyof Keys)[]) {
        const given = process.env[name]?.trim();
        if (!given) stored[name] ??= KEY_MAKERS[name]();
        keys[name] = given || stored[name];
      }
      writeJson(this.file('keys.json'), stored);
      return keys;
    } catch (error) {
      if (error instanceof PostriderError) throw error;
      const { code } = error as NodeJS.ErrnoException;
      throw new PostriderError(
        'invalid_settings',
        `The data folder ${this.path} cannot be written (${code}); choose another with --data-dir.`,
      );
    }
  }

  note(notes: DevNotes): void {
    writeJson(this.file('dev.json'), { ...this.notes(), ...notes });
  }

  /** Lets commands that are run elsewhere find this folder. A home that cannot be written only loses that. */
  advertise(): void {
    try {
      mkdirSync(cacheDirectory(), { recursive: true });
      writeJson(join(cacheDirectory(), 'last-dev.json'), { path: this.path });
    } catch {}
  }
}

function readJson<T extends object>(file: string): T {
  return (existsSync(file) ? parseJson(decodeText(readFileSync(file), file), file) : {}) as T;
}

/** Through a rename, so that a crash cannot leave half a file of keys. */
function writeJson(file: string, value: object): void {
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(draft, file);
}
