// These need no Docker engine. Compose checks its own file, and the namespace script meets a real Temporal.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, inject, test, vi } from 'vitest';
import { serverSettings } from '../src/cli/settings';
import { cacheDirectory } from '../src/dev/data-folder';
import { onPath } from '../src/dev/temporal-binary';
import { DYNAMIC_CONFIG } from '../src/dev/temporal-server';
import { ROOT, startProcess } from './support/processes';
import { scratchDirectory } from './support/scratch';

const EXAMPLE = readFileSync(join(ROOT, '.env.example'), 'utf8');
const SECRETS = EXAMPLE.match(/^\w+(?==$)/gm);
const FILLED_IN = EXAMPLE.replace(/^(\w+)=$/gm, '$1=my$1');

let compose: string[];
beforeAll(async () => {
  compose = await findCompose();
});

/** Docker's plugin, or the program on PATH, or else conda-forge's. */
async function findCompose() {
  if (onPath('docker') && (await startProcess('docker', ['compose', 'version']).exited).code === 0) {
    return ['docker', 'compose'];
  }
  if (onPath('docker-compose')) return ['docker-compose'];
  if (!onPath('micromamba')) throw new Error('This test needs Docker Compose. Install it; no engine has to run.');
  const prefix = join(cacheDirectory(), 'docker-compose');
  const binary = join(prefix, 'bin', 'docker-compose');
  if (!existsSync(binary)) {
    execFileSync('micromamba', ['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', 'docker-compose']);
  }
  return [binary];
}

function configWith(dotEnv) {
  const cwd = scratchDirectory();
  copyFileSync(join(ROOT, 'docker-compose.yml'), join(cwd, 'docker-compose.yml'));
  writeFileSync(join(cwd, '.env'), dotEnv);
  const [program, ...args] = [...compose, 'config', '--format', 'json'];
  return startProcess(program, args, { cwd, env: { POSTGRES_PASSWORD: undefined } }).exited;
}

async function servicesWith(dotEnv) {
  const { code, stdout, stderr } = await configWith(dotEnv);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout).services;
}

test('Compose refuses to start without any one of the four secrets, and names it', async () => {
  expect(SECRETS).toHaveLength(4);
  for (const name of SECRETS) {
    const { code, stderr } = await configWith(FILLED_IN.replace(`=my${name}`, '='));
    expect(code).not.toBe(0);
    expect(stderr).toContain(name);
  }
});

test('ports are published on loopback only', async () => {
  const ports = Object.values(await servicesWith(FILLED_IN)).flatMap((service) => service.ports ?? []);
  expect(ports.map((port) => `${port.host_ip}:${port.published}`).sort()).toEqual([
    '127.0.0.1:7233',
    '127.0.0.1:8080',
    '127.0.0.1:8233',
  ]);
});

test('`serve` accepts the settings that it is given, optional ones from .env included', async ({ onTestFinished }) => {
  const { postrider } = await servicesWith(`${FILLED_IN}POSTRIDER_RETENTION_DAYS=30\n`);
  onTestFinished(vi.unstubAllEnvs);
  for (const [name, value] of Object.entries(postrider.environment)) vi.stubEnv(name, value);
  expect(serverSettings()).toMatchObject({
    POSTRIDER_DATABASE_URL: 'postgres://postrider:myPOSTGRES_PASSWORD@postgres/postrider',
    POSTRIDER_TEMPORAL_UI_URL: 'http://127.0.0.1:8233',
    POSTRIDER_RETENTION_DAYS: 30,
  });
  expect(postrider.stop_grace_period).toBe('45s');
});

test('the namespace script creates the namespace, and can be run again', async () => {
  const bin = scratchDirectory();
  symlinkSync(inject('temporalBinary'), join(bin, 'temporal'));
  const env = {
    PATH: bin + delimiter + process.env.PATH,
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    TEMPORAL_NAMESPACE: 'composed',
  };
  const run = () => startProcess('sh', [join(ROOT, 'deploy', 'temporal-namespace.sh')], { env }).exited;
  expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining('registered') });
  expect(await run()).toMatchObject({ code: 0, stdout: expect.not.stringContaining('registered') });
});

test("Temporal has `dev`'s timers and eager activities", () => {
  const config = readFileSync(join(ROOT, 'deploy', 'temporal-dynamic-config.yml'), 'utf8');
  for (const [name, value] of Object.entries(DYNAMIC_CONFIG).filter(([key]) => /timer|PollRPS|enable/.test(key)))
    expect(config).toContain(`${name}:\n  - value: ${value}\n`);
});
