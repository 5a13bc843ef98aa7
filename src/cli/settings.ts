import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { secretSchema } from '../core/credentials';
import { invalidField, messageOf, PostriderError } from '../core/errors';
import { idSchema, urlSchema, wholeNumberText } from '../core/fields';
import { decodeText, parseJson } from '../core/json-text';
import type { CustomPolicy } from '../core/policy-schema';
import { DAY, MINUTE } from '../core/time';
import { validate } from '../core/validate';
import type { StoreOptions } from '../store/store';

const key = z.string({ error: 'required; set it to a long random text, such as the output of `openssl rand -hex 32`' });

const storeSettingsSchema = z.object({
  POSTRIDER_DATABASE_URL: z.string({ error: 'required; set it to postgres://… or sqlite:PATH' }),
  POSTRIDER_ENCRYPTION_KEY: key,
  POSTRIDER_OLD_ENCRYPTION_KEYS: z.string().default(''),
});

const workerSettingsSchema = storeSettingsSchema.extend({
  POSTRIDER_SIGNING_SECRET: z
    .string({ error: 'required; set it to the output of `echo whsec_$(openssl rand -base64 32)`' })
    .pipe(secretSchema),
  POSTRIDER_TASK_QUEUE: idSchema.optional(),
  POSTRIDER_ALLOW_NETWORKS: z.string().default(''),
  POSTRIDER_MERCHANT_ALLOW_NETWORKS: z.string().default(''),
  POSTRIDER_PROXY_URL: urlSchema.optional(),
  POSTRIDER_POLICIES_FILE: z.string().optional(),
  POSTRIDER_RETENTION_DAYS: wholeNumberText(1, 36_500).optional(),
  POSTRIDER_FAILING_AFTER_MINUTES: wholeNumberText(1, DAY / MINUTE).optional(),
  POSTRIDER_SHUTDOWN_GRACE_SECONDS: wholeNumberText(0, 3600).optional(),
  POSTRIDER_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['debug', 'info', 'warn', 'error', 'silent']))
    .default('info'),
});

const serverSettingsSchema = workerSettingsSchema.extend({
  POSTRIDER_API_KEY: key,
  POSTRIDER_PUBLIC_URL: urlSchema.optional(),
  POSTRIDER_TEMPORAL_UI_URL: urlSchema.optional(),
  POSTRIDER_FRAME_ANCESTORS: z.string().default(''),
  POSTRIDER_MAX_IN_FLIGHT: wholeNumberText(1, 1_000_000).optional(),
});

type StoreSettings = z.infer<typeof storeSettingsSchema>;
export type WorkerSettings = z.infer<typeof workerSettingsSchema>;
export type ServerSettings = z.infer<typeof serverSettingsSchema>;

type Environment = Record<string, string | undefined>;

export function storeSettings(defaults: Environment): StoreSettings {
  return read(storeSettingsSchema, defaults);
}

export function storeOptionsOf(settings: StoreSettings): StoreOptions {
  const old = settings.POSTRIDER_OLD_ENCRYPTION_KEYS;
  return {
    databaseUrl: settings.POSTRIDER_DATABASE_URL,
    encryptionKey: settings.POSTRIDER_ENCRYPTION_KEY,
    // A key may itself have a comma, so the whole text counts as one too.
    oldEncryptionKeys: [...new Set([old, ...old.split(',').map((each) => each.trim())])].filter(Boolean),
  };
}

export function workerSettings(): WorkerSettings {
  return read(workerSettingsSchema, {});
}

/** `defaults` stand where the environment says nothing. */
export function serverSettings(defaults: Environment = {}): ServerSettings {
  return read(serverSettingsSchema, defaults);
}

/** An empty setting is an unset one, and a file of settings with CRLF line ends leaves no trace in the values. */
function read<T extends z.ZodType>(schema: T, defaults: Environment): z.output<T> {
  const given = Object.entries(process.env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  try {
    return validate(schema, { ...defaults, ...Object.fromEntries(given) });
  } catch (error) {
    throw new PostriderError('invalid_settings', messageOf(error));
  }
}

/** A JSON file of policies by name. The catalog checks its content. */
export function readPolicies(file: string | undefined): Record<string, CustomPolicy> | undefined {
  if (!file) return undefined;
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw invalidField('POSTRIDER_POLICIES_FILE', `cannot be read (${messageOf(error)}). Check the path.`);
  }
  return parseJson(decodeText(bytes, file), file) as Record<string, CustomPolicy>;
}
