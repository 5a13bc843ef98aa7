import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client } from 'pg';
import { onPath } from '../../src/dev/temporal-binary';
import { freePort } from './ports';
import { until } from './until';

/** Debian's build, or the one on PATH, or else conda-forge's. */
function findBinaries() {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, 'bin')) : [];
  const installed = versions.find((bin) => existsSync(join(bin, 'initdb'))) ?? onPath('initdb');
  if (installed) return installed.endsWith('bin') ? installed : dirname(realpathSync(installed));
  if (!onPath('micromamba')) throw new Error('The tests need PostgreSQL. Install it, and put initdb on PATH.');
  // Not under the home folder, which the user that PostgreSQL runs as may not be able to enter.
  const prefix = join(tmpdir(), 'postrider-postgresql');
  if (!existsSync(prefix))
    execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', 'postgresql']);
  return join(prefix, 'bin');
}

/** A PostgreSQL of our own on loopback, which can be stopped and started again. */
export async function startPostgres() {
  const bin = findBinaries();
  const directory = mkdtempSync(join(tmpdir(), 'postrider-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(directory, user.uid, user.gid);
  const options = { ...user, cwd: directory, stdio: 'ignore' as const };
  execFileSync(
    join(bin, 'initdb'),
    ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
    options,
  );

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  let stop = async () => {};
  async function start() {
    const server = spawn(
      join(bin, 'postgres'),
      ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', ''],
      options,
    );
    const exited = once(server, 'exit');
    // SIGQUIT is an immediate shutdown: like a crash, it leaves recovery to the next start.
    const quit = () => server.kill('SIGQUIT');
    process.once('exit', quit);
    stop = async () => {
      process.off('exit', quit);
      quit();
      await exited;
    };
    await until(() => query(url, 'select 1').catch(() => false));
  }
  await start();
  return {
    url,
    start,
    stop: () => stop(),
    /** Copies the whole database while it is stopped. The function returned brings that copy back in its place. */
    async backUp() {
      const copy = async (from: string, to: string) => {
        await stop();
        rmSync(join(directory, to), { recursive: true, force: true });
        execFileSync('cp', ['-a', from, to], options);
        await start();
      };
      const name = randomUUID();
      await copy('data', name);
      return () => copy(name, 'data');
    },
    /** Has it speak TLS with this certificate from now on. */
    async useCertificate(files: { cert: string; key: string }) {
      for (const [name, text] of Object.entries({ 'server.crt': files.cert, 'server.key': files.key })) {
        writeFileSync(join(directory, 'data', name), text, { mode: 0o600 });
        if (user) chownSync(join(directory, 'data', name), user.uid, user.gid);
      }
      await query(url, 'alter system set ssl = on');
      await stop();
      await start();
    },
    async remove() {
      await stop();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

export async function query(connectionString: string, text: string) {
  const client = new Client({ connectionString });
  try {
    await client.connect();
    return await client.query(text);
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database on that server. */
export async function createDatabase(serverUrl: string) {
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await query(serverUrl, `create database ${name}`);
  return serverUrl.replace(/\/postgres$/, `/${name}`);
}
