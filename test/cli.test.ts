import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCli } from './support/processes';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();
const json = async (args, input) => JSON.parse((await stack.cli([...args, '--json'], input)).stdout);

function fileWith(content, name = 'my file (1) ñ.JSON') {
  const file = join(scratchDirectory(), name);
  writeFileSync(file, content);
  return file;
}

describe.concurrent('send', () => {
  const payload = '{"id":9007199254740993, "a":1.0,"b":"é\\u00e9"}';

  test.each([
    ['a flag', () => [['--payload', payload]]],
    ['standard input', () => [[], `${payload}\n`]],
    [
      'a file with a byte-order mark, CRLF and blank lines',
      () => [['--file', fileWith(`\ufeff\r\n${payload}\r\n\r\n`)]],
    ],
    [
      'a whole request',
      () => [['--request', fileWith(`\ufeff{\r\n"url":"http://127.0.0.1:1/",\r\n"payload": ${payload}\r\n}`)]],
    ],
  ])('takes the payload exactly from %s', async (_name, argumentsOf) => {
    const receiver = await startReceiver();
    const [args, input] = argumentsOf();
    expect(await json(['send', '--url', receiver.url, '--wait', '--header', 'X-A: b:c', ...args], input)).toMatchObject(
      { status: 'success', body: payload },
    );
    expect(receiver.requests).toMatchObject([{ body: payload, headers: { 'x-a': 'b:c' } }]);
  });

  test.each([
    ['is not UTF-8 text. Save it as UTF-8', () => ['--file', fileWith(Buffer.from('\ufeff{}', 'utf16le'))]],
    ['is empty', () => ['--file', fileWith('\r\n')]],
    ['there is no such file', () => ['--file', 'missing.json']],
    ['it is a folder', () => ['--file', scratchDirectory()]],
    ['payload: is not valid JSON', () => ['--payload', '1,"account":"other"']],
    ['payload_too_large: payload: ', () => ['--file', fileWith(`"${'x'.repeat(600_000)}"`)]],
    ['payload_too_large: payload: ', () => ['--file', fileWith(Buffer.alloc(5_000_000))]],
    ['maxAttempts: must be a whole number', () => ['--payload', '1', '--max-attempts', 'many']],
    ["invalid_request: unknown option '--retries'", () => ['--retries', '3']],
  ])('refuses with "%s"', async (words, argumentsOf) => {
    expect(await stack.cli(['send', 'http://127.0.0.1:1/', ...argumentsOf()])).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining(words),
    });
  });
});

describe.concurrent('deliveries', () => {
  test('are listed, shown, retried and cancelled, and a failure exits with 2', async () => {
    const receiver = await startReceiver(inTurn(422));
    const reference = randomUUID();
    const submitted = await stack.cli(['submit', receiver.url, '--payload', '{}', '--reference', reference]);
    expect(submitted).toMatchObject({ code: 2, stdout: expect.stringContaining('permanently_failed (rejected)') });
    const [{ id }] = (await json(['deliveries', 'list', '--reference', reference, '--status', 'PERMANENTLY_FAILED']))
      .data;
    expect((await stack.cli(['deliveries', 'list', '--reference', reference])).stdout).toMatch(
      new RegExp(`^ID +STATUS.*\\n${id} +permanently_failed \\(rejected\\) +1 of 4`),
    );
    expect(submitted.stdout).not.toContain('may have arrived');

    expect((await stack.cli(['deliveries', 'retry', id])).stdout).toBe(`The retry of ${id} was accepted.\n`);
    await stack.reaches(id, 'permanently_failed', 2);
    await stack.cli(['deliveries', 'cancel', id]);
    await stack.reaches(id, 'cancelled');
    expect(await json(['deliveries', 'show', id])).toEqual(await stack.read(id));
    expect(JSON.parse((await stack.cli(['deliveries', 'retry', id, '--json'])).stderr).code).toBe('invalid_state');
  });

  test('show that an order may have arrived, whatever came after', async () => {
    const receiver = await startReceiver(inTurn(504, 409));
    const reference = randomUUID();
    const doubt = /^was it placed +It may have arrived/m;
    expect((await stack.cli(['submit', receiver.url, '--payload', '{}', '--reference', reference])).stdout).toMatch(
      doubt,
    );
    const [{ id }] = receiver.requests;
    await stack.cli(['deliveries', 'cancel', id]);
    await stack.reaches(id, 'cancelled');
    expect((await stack.cli(['deliveries', 'show', id])).stdout).toMatch(doubt);
    expect((await stack.cli(['deliveries', 'list', '--reference', reference])).stdout).toContain(
      'cancelled, may have arrived',
    );
  });

  test("show that an order's request is under way", async () => {
    const receiver = await startReceiver(() => 'hold');
    const reference = randomUUID();
    const order = { url: receiver.url, payload: {}, reference, policy: { timeoutMs: 120_000 } };
    await stack.api('POST', '/v1/submissions?waitMs=0', order);
    const held = await until(() => receiver.requests[0]);
    expect((await stack.cli(['deliveries', 'show', held.id])).stdout).toMatch(/under way\.\nsending since +\d{4}-/);
    expect((await stack.cli(['deliveries', 'list', '--reference', reference])).stdout).toContain(
      'pending, request under way',
    );
    respond(held, ORDER);
  });

  test('say so when a retry was not accepted', async () => {
    const headers = { 'content-type': 'application/json' };
    const server = await startReceiver(() => ({ status: 202, headers, body: '{"id":"msg_1","accepted":false}' }));
    const env = { POSTRIDER_URL: server.url, POSTRIDER_API_KEY: 'key' };
    expect((await runCli(['deliveries', 'retry', 'msg_1'], { env })).stdout).toContain('it was not retried');
  });

  test("keep users' and receivers' escapes and line breaks from the terminal and the log", async () => {
    const hostile = '<script>\x1b[2J\x9b1m\r\nforged\u202e';
    const receiver = await startReceiver(() => ({ status: 500, body: hostile }));
    const id = await stack.send({
      url: `${receiver.url}/<script>`,
      body: hostile,
      reference: hostile,
      eventType: hostile,
      maxAttempts: 1,
    });
    await stack.client.result(id);
    const runs = await Promise.all(
      [['show', id], ['show', id, '--json'], ['list']].map((args) => stack.cli(['deliveries', ...args])),
    );
    for (const text of [...runs.map(({ stdout }) => stdout), stack.logLines.join('')]) {
      expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(text).not.toMatch(/^forged/m);
    }
    expect(runs[0].stdout).toContain('<script>\\u001b[2J\\u009b1m\\u000d\\u000aforged\\u202e');
    expect(JSON.parse(runs[1].stdout).body).toBe(hostile);
  });
});

describe.concurrent('endpoints', () => {
  test('are created, changed, tested, rotated and deleted', async () => {
    const receiver = await startReceiver();
    const { id, secret } = await json([
      'endpoints',
      'create',
      '--account',
      'by-cli',
      '--url',
      receiver.url,
      '--event-types',
      'a, b',
      '--rate-limit',
      '0.5',
    ]);
    expect(await json(['endpoints', 'update', id, '--policy', '{"maxAttempts":2}'])).toMatchObject({
      eventTypes: ['a', 'b'],
      rateLimit: 0.5,
      policy: { maxAttempts: 2 },
    });
    await stack.reaches((await json(['endpoints', 'test', id])).id, 'success');
    expect((await json(['endpoints', 'rotate-secret', id])).secret).not.toBe(secret);
    await stack.cli(['endpoints', 'deactivate', id]);
    expect((await stack.cli(['endpoints', 'list', '--account', 'by-cli'])).stdout).toMatch(/by-cli +inactive +1 +0/);
    expect((await json(['accounts', 'token', 'by-cli'])).portalUrl).toContain(`${stack.url}/#token=prt_`);
    await stack.cli(['endpoints', 'delete', id]);
    expect((await stack.cli(['endpoints', 'show', id])).stderr).toContain('not_found: There is no endpoint');
  });

  test('are imported twice and stand once, with errors by line number and made-up secrets shown once', async () => {
    const line = (fields) => JSON.stringify({ account: 'imported', url: 'https://shop.example/', ...fields });
    const lines = [
      line({ id: 'own', secret: 'kept' }),
      '',
      line({}),
      line({ id: 'bad', url: 'nowhere' }),
      '{"account":',
      line({ id: 'own' }),
      '  ',
      line({ id: 'x', URL: 'y' }),
    ];
    const many = Array.from({ length: 100 }, (_, n) => line({ id: `ep${n}`, secret: 's' }));
    const file = fileWith(`\ufeff${[...lines, ...many].join('\r\n')}\r\n`);

    const first = await stack.cli(['endpoints', 'import', file]);
    expect(first.code).toBe(1);
    expect(first.stdout).toMatch(
      /^\{"line":3,"id":"ep_\w+","secret":"whsec_.+"\}\n102 created, 0 updated, 0 left as they are, 4 refused.\n$/,
    );
    expect(first.stderr).toMatch(
      /106 of 106\nline 4: url: must .*\nline 5: endpoint: is not valid JSON.*\nline 6: id: .* line 1 again.*\nline 8: URL: unknown field/,
    );
    expect((await stack.cli(['endpoints', 'import', file])).stdout).toBe(
      '0 created, 0 updated, 102 left as they are, 4 refused.\n',
    );
    expect((await stack.api('GET', `${ENDPOINTS}?account=imported&limit=250`)).body.data).toHaveLength(102);
    expect((await stack.cli(['endpoints', 'import', '-'], `[\n${line({})}\n]`)).stderr).toContain(
      'is one JSON document, not JSON Lines',
    );
  });
});

test('policies prints each schedule with no server, those of a file too', async () => {
  const file = fileWith('\ufeff{"mine":{"maxAttempts":3,"jitter":0}}\r\n');
  const { stdout } = await runCli(['policies'], { env: { POSTRIDER_POLICIES_FILE: file } });
  expect(stdout).toMatch(/tokencashflow\n.*\n +waits +30 s, 1 min, 5 min, 10 min, 30 min, 1 h, 2 h, 4 h, 8 h\n/);
  expect(stdout).toMatch(/mine\n.*\n +waits +5 s, 5 min\n/);
});
