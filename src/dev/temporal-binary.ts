import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, PostriderError } from '../core/errors';
import { cacheDirectory } from './data-folder';

const run = promisify(execFile);

const CLI_VERSION = '1.7.0';
const EXE = process.platform === 'win32' ? '.exe' : '';

/** The `temporal` CLI: from the setting, our cache or `PATH`, or else fetched into the cache. */
export async function findTemporal(onFetch: (source: string) => void = () => {}): Promise<string> {
  const chosen = process.env.POSTRIDER_TEMPORAL_BIN?.trim();
  if (chosen) {
    const found = isExecutable(chosen) ? chosen : onPath(chosen);
    if (found) return found;
    throw new PostriderError(
      'invalid_settings',
      `POSTRIDER_TEMPORAL_BIN is ${chosen}, which is not a program; point it at the temporal CLI, or unset it.`,
    );
  }
  const cached = join(cacheDirectory(), `temporal-${CLI_VERSION}${EXE}`);
  const present = isExecutable(cached) ? cached : onPath('temporal');
  if (present) return present;

  const sources = {
    ...(onPath('micromamba') && { 'conda-forge': fromCondaForge }),
    'its official download': fromOfficialDownload,
  };
  let problem = '';
  for (const [name, fetchInto] of Object.entries(sources)) {
    onFetch(`Temporal CLI ${CLI_VERSION} from ${name}`);
    try {
      await install(cached, fetchInto);
      return cached;
    } catch (error) {
      problem = messageOf(error).split('\n')[0] ?? '';
    }
  }
  throw new PostriderError(
    'invalid_settings',
    `The temporal CLI is not installed and could not be fetched (${problem}); install it on PATH, or set POSTRIDER_TEMPORAL_BIN.`,
  );
}

/** The major and minor version of the server inside a CLI. The CLI's own version is missing from some builds. */
export async function serverVersionOf(binary: string): Promise<string> {
  const { stdout } = await run(binary, ['--version']).catch(() => ({ stdout: '' }));
  const version = /Server (\d+\.\d+)/i.exec(stdout)?.[1];
  if (version) return version;
  throw new PostriderError(
    'invalid_settings',
    `${binary} is not the temporal CLI; set POSTRIDER_TEMPORAL_BIN to one that is.`,
  );
}

export function onPath(name: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => join(directory, name + EXE)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The rename is atomic, so nobody finds half a binary. */
async function install(target: string, fetchInto: (directory: string) => Promise<string>): Promise<void> {
  await mkdir(cacheDirectory(), { recursive: true });
  const scratch = await mkdtemp(join(cacheDirectory(), 'fetch-'));
  try {
    const copy = join(scratch, 'binary');
    await copyFile(await fetchInto(scratch), copy);
    await rename(copy, target);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function fromCondaForge(directory: string): Promise<string> {
  const prefix = join(directory, 'env');
  await run('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', `temporalio-cli=${CLI_VERSION}`]);
  return join(prefix, 'bin', `temporal${EXE}`);
}

/** From the makers' releases. Windows, too, has a `tar`, which reads their zip. */
async function fromOfficialDownload(directory: string): Promise<string> {
  const platform = process.platform === 'win32' ? 'windows' : process.platform;
  const name = `temporal_cli_${CLI_VERSION}_${platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.${EXE ? 'zip' : 'tar.gz'}`;
  const answer = await fetch(`https://github.com/temporalio/cli/releases/download/v${CLI_VERSION}/${name}`);
  if (!answer.ok) throw new Error(`its download answered ${answer.status}`);
  await writeFile(join(directory, name), Buffer.from(await answer.arrayBuffer()));
  await run('tar', ['-xf', name], { cwd: directory });
  return join(directory, `temporal${EXE}`);
}
