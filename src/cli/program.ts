import { Argument, Command, InvalidArgumentError, Option } from 'commander';

// Every command's code is loaded only when it runs, so that `--help` and small commands start quickly.
const commands = {
  accounts: () => import('./commands/accounts.js'),
  audit: () => import('./commands/audit.js'),
  keys: () => import('./commands/keys.js'),
  rekey: () => import('./commands/rekey.js'),
  deliveries: () => import('./commands/deliveries.js'),
  dev: () => import('./commands/dev.js'),
  endpoints: () => import('./commands/endpoints.js'),
  events: () => import('./commands/events.js'),
  eventTypes: () => import('./commands/event-types.js'),
  jobs: () => import('./commands/jobs.js'),
  importEndpoints: () => import('./commands/import-endpoints.js'),
  listen: () => import('./commands/listen.js'),
  policies: () => import('./commands/policies.js'),
  send: () => import('./commands/send.js'),
  serve: () => import('./commands/serve.js'),
};

const SERVICE_SETTINGS = `
Settings, from the environment:
  TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, TEMPORAL_TLS_*   Temporal's own
  POSTRIDER_DATABASE_URL     required: postgres://… or sqlite:PATH
  POSTRIDER_ENCRYPTION_KEY   required: encrypts endpoints' secrets and headers
  POSTRIDER_SIGNING_SECRET   required: signs deliveries to a bare url
  POSTRIDER_API_KEY          required by serve
  POSTRIDER_ALLOW_NETWORKS   CIDRs that may be dialled although they are not public
The page "Operating" of the manual lists the rest.`;

const LINES = [
  '--lines <path>',
  'a request on each line of a JSON Lines file, sent as batches; - is standard input',
] as const;

export function createProgram(): Command {
  const program = new Command('postrider')
    .description('Durable webhook and order delivery on Temporal.')
    .version(require('postrider/package.json').version)
    .showSuggestionAfterError()
    .configureOutput({ outputError: (message, write) => write(message.replace(/^error:/, 'invalid_request:')) })
    .addHelpText(
      'after',
      '\nCommands find a local `dev` by themselves. For another server, set POSTRIDER_URL and POSTRIDER_API_KEY.',
    );
  addServices(program);
  addSending(program);
  addDeliveries(program);
  addEndpoints(program);
  addAccounts(program);
  addSecurity(program);
  addTools(program);
  return program;
}

function addServices(program: Command): void {
  program
    .command('dev')
    .description('run everything on this machine: Temporal and its UI, SQLite, worker, API and portal')
    .option('--data-dir <path>', 'where the data and keys are kept', '.postrider')
    .option('--port <port>', 'the API and the portal', port, 8080)
    .option('--temporal-port <port>', 'Temporal', port, 7233)
    .option('--ui-port <port>', 'the Temporal Web UI', port, 8233)
    .action(lazy(commands.dev, 'dev'));
  program
    .command('serve')
    .description('run the API, the portal and a worker against your Temporal and database')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', 'the API and the portal', port, 8080)
    .addHelpText('after', SERVICE_SETTINGS)
    .action(lazy(commands.serve, 'serve'));
  program
    .command('worker')
    .description('run a worker alone')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', 'serve /healthz, /readyz and /metrics here, without a key', port)
    .addHelpText('after', SERVICE_SETTINGS)
    .action(lazy(commands.serve, 'work'));
}

function addSending(program: Command): void {
  const withContent = (command: Command) =>
    command
      .option('--payload <json>', 'the JSON to send; without a flag for it, standard input')
      .option('--file <path>', 'the JSON to send, from a file')
      .option('--body <text>', 'text to send in place of JSON')
      .option('--body-file <path>', 'text to send, from a file')
      .option('--request <path>', 'the whole request as JSON, as REST takes it; flags override its fields')
      .option('--content-type <type>', 'default: application/json')
      .option('--event-type <type>', 'the kind of event')
      .option('--account <id>', 'the account that it belongs to')
      .option('--reference <text>', 'your own handle, to search by')
      .option('--idempotency-key <key>', 'a repeat with this key sends nothing new')
      .option('--ordering-key <key>', 'webhooks with the same destination and key arrive in order');
  const withDestination = (command: Command) =>
    withPolicy(
      withContent(
        command
          .argument('[url]', 'where to post it')
          .option('--url <url>', 'the same, as a flag')
          .option('--endpoint <id>', 'an endpoint, in place of a URL'),
      ),
    )
      .option('--deliver-at <time>', 'not before this ISO 8601 time')
      .option('--expires-at <time>', 'cancel it if it is undelivered at this time');

  withDestination(client(program, 'send', 'send a webhook'))
    .option(...LINES)
    .option('--wait', 'follow it until it settles; exit with 2 unless it was delivered')
    .addHelpText(
      'after',
      `\nExample:\n  postrider send https://shop.example/hooks --payload '{"id":1}' --policy tokencashflow`,
    )
    .action(lazy(commands.send, 'send'));
  withDestination(client(program, 'submit', 'post an order and wait for its order_id; exit with 2 without one'))
    .option('--wait-ms <ms>', 'print the state so far after this long')
    .action(lazy(commands.send, 'submit'));
  withContent(client(program, 'publish', "send an event to each of an account's endpoints that takes it"))
    .option(...LINES)
    .action(lazy(commands.send, 'publish'));
}

function addDeliveries(program: Command): void {
  const withFilters = (command: Command) =>
    withLabels(command)
      .option('--status <statuses>', 'pending, failed, permanently_failed, success or cancelled; several with commas')
      .option('--kind <kind>', 'webhook or submission')
      .option('--endpoint <id>');
  const deliveries = program.command('deliveries').description('list, show, retry and cancel deliveries');
  withPaging(withFilters(client(deliveries, 'list', 'list deliveries, newest first'))).action(
    lazy(commands.deliveries, 'list'),
  );
  client(deliveries, 'show <id>', 'show a delivery with its attempts').action(lazy(commands.deliveries, 'show'));
  withPaging(client(deliveries, 'attempts <id>', "list a delivery's attempts, newest first")).action(
    lazy(commands.deliveries, 'attempts'),
  );
  withFilters(client(deliveries, 'retry [id]', 'retry one delivery, or every failed webhook that matches the filters'))
    .option('--dry-run', 'only count')
    .option('--rate <count>', 'retries a second (default: 50)')
    .addHelpText('after', '\nExample:\n  postrider deliveries retry --endpoint ep_123 --since 20h')
    .action(lazy(commands.deliveries, 'retry'));
  client(deliveries, 'cancel <id>', 'cancel a delivery').action(lazy(commands.deliveries, 'cancel'));

  const jobs = program.command('jobs').description('list, follow and stop bulk retries, replays and erasures');
  withPaging(client(jobs, 'list', 'list recent jobs').option('--account <id>')).action(lazy(commands.jobs, 'listJobs'));
  client(jobs, 'follow <id>', "show a job's progress until it ends").action(lazy(commands.jobs, 'followJob'));
  client(jobs, 'stop <id>', 'stop a job').action(lazy(commands.jobs, 'stopJob'));

  const events = program.command('events').description('list and show published events');
  withPaging(withLabels(client(events, 'list', 'list events, newest first'))).action(lazy(commands.events, 'list'));
  client(events, 'show <id>', 'show an event with its deliveries').action(lazy(commands.events, 'show'));

  const types = program.command('event-types').description('the catalogue that merchants see');
  client(types, 'list', 'list the event types').action(lazy(commands.eventTypes, 'list'));
  client(types, 'put <name>', 'describe an event type')
    .requiredOption('--description <text>')
    .option('--example <json>', 'what a test of this type sends')
    .action(lazy(commands.eventTypes, 'put'));
  client(types, 'delete <name>', 'take one out of the catalogue').action(lazy(commands.eventTypes, 'remove'));
}

function addEndpoints(program: Command): void {
  const withSettings = (command: Command) =>
    withPolicy(command.option('--url <url>').option('--secret <secret>', 'default: a new one'))
      .option('--signing <kind>', 'hmac (the default) or ed25519')
      .option('--oauth2 <file>', 'JSON with tokenUrl, clientId, clientSecret, scope and audience; - is standard input')
      .option('--tls-ca <file>', 'the authority to trust, in PEM')
      .option('--tls-cert <file>', 'a client certificate, in PEM')
      .option('--tls-key <file>', 'its private key, in PEM')
      .option('--event-types <types>', 'with commas, such as order.paid,refund.*; default: all')
      .addOption(new Option('--no-events', 'take no events, as an endpoint for orders should').conflicts('eventTypes'))
      .option('--filter <json>', 'a condition on the event, such as {"data.amount":{"$gte":100}}; null removes it')
      .option('--description <text>')
      .option('--metadata <json>', 'a small object of texts')
      .option('--locked', "keep the account's tokens from changing it (the default)")
      .option('--no-locked', 'let tokens with manage access change it')
      .option('--rate-limit <count>', 'requests a second')
      .option('--max-concurrency <count>', 'requests in flight (default: 64)');
  const endpoints = program.command('endpoints').description("manage accounts' endpoints");
  withPaging(
    client(endpoints, 'list', 'list endpoints')
      .option('--account <id>')
      .option('--state <state>', 'healthy, failing or inactive')
      .option('--search <text>', 'part of a URL, description or account'),
  ).action(lazy(commands.endpoints, 'list'));
  client(endpoints, 'show <id>', 'show an endpoint').action(lazy(commands.endpoints, 'show'));
  client(endpoints, 'line <id>', 'show what waits for an endpoint').action(lazy(commands.endpoints, 'showLine'));
  withSettings(client(endpoints, 'create', 'create an endpoint, and print its secret').option('--account <id>'))
    .option('--id <id>', 'your own id; an endpoint that has it is left as it is')
    .option('--overwrite', 'with --id, replace that endpoint')
    .action(lazy(commands.endpoints, 'create'));
  withSettings(client(endpoints, 'update <id>', 'change an endpoint'))
    .option('--remove-basic-auth', 'forget the user and password that its URL had')
    .addOption(new Option('--remove-oauth2', 'stop sending tokens').conflicts('oauth2'))
    .addOption(new Option('--remove-tls', 'forget its certificates').conflicts(['tlsCa', 'tlsCert', 'tlsKey']))
    .action(lazy(commands.endpoints, 'update'));
  client(endpoints, 'activate <id>', 'deliver to it again').action(lazy(commands.endpoints, 'activate'));
  client(endpoints, 'recover <id>', 'retry what failed in the outage in which it was deactivated')
    .option('--dry-run', 'only count')
    .action(lazy(commands.endpoints, 'recover'));
  client(endpoints, 'deactivate <id>', 'fail its new and waiting deliveries at once').action(
    lazy(commands.endpoints, 'deactivate'),
  );
  client(endpoints, 'delete <id>', 'delete an endpoint').action(lazy(commands.endpoints, 'remove'));
  client(endpoints, 'rotate-secret <id>', 'print a new secret')
    .option('--overlap-ms <ms>', 'how long the old one still signs (default: 24 hours)')
    .action(lazy(commands.endpoints, 'rotateSecret'));
  client(endpoints, 'secret <id>', 'print its signing secret').action(lazy(commands.endpoints, 'showSecret'));
  client(endpoints, 'test <id>', 'send it a sample webhook')
    .option('--event-type <type>', "send that type's example")
    .action(lazy(commands.endpoints, 'test'));
  withPeriod(client(endpoints, 'replay <id>', 'send it the events that it subscribes to and missed'))
    .option('--dry-run', 'only count')
    .action(lazy(commands.events, 'replay'));
  client(endpoints, 'import <file>', 'create endpoints from JSON Lines; - is standard input')
    .option('--overwrite', 'also replace those that exist, and bring back those that were deleted')
    .action(lazy(commands.importEndpoints, 'importEndpoints'));
}

function addAccounts(program: Command): void {
  const accounts = program.command('accounts').description("accounts' portal links, and whether they take webhooks");
  client(accounts, 'token <account>', 'make a token and a portal link for an account')
    .option('--access <access>', 'read, retry (the default) or manage')
    .option('--expires-in-ms <ms>', 'default: 24 hours')
    .action(lazy(commands.accounts, 'issueToken'));
  client(accounts, 'revoke <account>', "revoke all of an account's tokens").action(
    lazy(commands.accounts, 'revokeTokens'),
  );
  client(accounts, 'webhooks <account>', 'say whether an account supports webhooks')
    .addArgument(new Argument('<state>').choices(['on', 'off']))
    .action(lazy(commands.accounts, 'setWebhooks'));
}

function addSecurity(program: Command): void {
  const keys = program.command('keys').description("the operator's named keys");
  client(keys, 'create <name>', 'make a key, and print it this once')
    .requiredOption('--role <role>', 'viewer, sender or admin')
    .action(lazy(commands.keys, 'create'));
  client(keys, 'list', 'list the keys').action(lazy(commands.keys, 'list'));
  client(keys, 'delete <id>', 'delete a key, at once').action(lazy(commands.keys, 'remove'));
  withPaging(withPeriod(client(program, 'audit', 'list who changed what, newest first')))
    .option('--account <id>')
    .option('--target <id>', 'a delivery, an endpoint, a key or a job')
    .action(lazy(commands.audit, 'audit'));
  client(program, 'erase', "stop and erase an account's deliveries and events, for good")
    .requiredOption('--account <id>')
    .option('--reference <text>', 'only those with this reference; without it, endpoints and tokens go too')
    .option('--dry-run', 'only count')
    .action(lazy(commands.jobs, 'erase'));
  client(program, 'rekey', 'move all credentials to POSTRIDER_ENCRYPTION_KEY; safe to interrupt')
    .addHelpText(
      'after',
      '\nFirst restart every process with the new key, and the old one in POSTRIDER_OLD_ENCRYPTION_KEYS.\nThis needs both too, and POSTRIDER_DATABASE_URL or --data-dir.',
    )
    .action(lazy(commands.rekey, 'rekey'));
}

function addTools(program: Command): void {
  program
    .command('policies')
    .description("print each policy's schedule")
    .option('--json', 'print JSON')
    .action(lazy(commands.policies, 'policies'));
  client(program, 'listen', 'run a local receiver that prints and verifies what arrives')
    .option('--port <port>', 'the port', port, 9000)
    .option(
      '--secret <secret>',
      "refuse what is not signed with it, or for this public key; default: check with the local dev's secret",
    )
    .option('--fail <count>', 'fail this many requests of each delivery', between(0, 1000))
    .option('--status <code>', 'the status to fail with (default: 500); without --fail, always', between(200, 599))
    .option('--delay-ms <ms>', 'wait before answering', between(0, 3_600_000))
    .action(lazy(commands.listen, 'listen'));
}

/** A command that uses a server or its keys. */
function client(parent: Command, name: string, description: string): Command {
  return parent
    .command(name)
    .description(description)
    .option('--json', 'print JSON')
    .option('--data-dir <path>', 'the data folder of the local dev to use');
}

function withPolicy(command: Command): Command {
  return command
    .option('--policy <policy>', 'a name, or a policy as JSON')
    .option('--max-attempts <count>', "in place of the policy's")
    .option('--header <header>', '"Name: value"; may be repeated', (line, lines: string[] = []) => [...lines, line]);
}

function withLabels(command: Command): Command {
  return withPeriod(command.option('--account <id>').option('--event-type <type>').option('--reference <text>'));
}

function withPeriod(command: Command): Command {
  return command
    .option('--since <time>', 'created since an ISO 8601 time, or within 30m, 20h or 7d')
    .option('--until <time>', 'created before');
}

function withPaging(command: Command): Command {
  return command.option('--limit <count>', 'default: 50').option('--cursor <cursor>', 'from the page before');
}

function lazy<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>,
  name: Name,
) {
  return async (...args: unknown[]): Promise<void> => (await load())[name](...(args as never[]));
}

function between(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

function port(text: string): number {
  return between(1, 65_535)(text);
}
