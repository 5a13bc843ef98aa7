import type { Client } from '@temporalio/client';
import { pino } from 'pino';
import type { Intake } from '../client/intake';
import { Runs } from '../client/runs';
import { ACTORS } from '../core/audit';
import type { Logger } from '../core/logger';
import { createCatalog } from '../core/policy-catalog';
import type { CustomPolicy } from '../core/policy-schema';
import { DEFAULT_TASK_QUEUE } from '../core/temporal-names';
import { Calls } from '../sending/calls';
import type { Services } from '../sending/services';
import type { Store } from '../store/store';
import { AccountOperations } from './accounts';
import { DeliveryOperations } from './deliveries';
import { EndpointOperations } from './endpoints';
import { ErasureOperations } from './erasures';
import { EventOperations } from './events';
import { JobOperations } from './jobs';
import { KeyOperations } from './keys';

export interface AdminOptions {
  store: Store;
  client: Client;
  /** Default: `postrider`. */
  taskQueue?: string;
  /** Policies of your own, by name. */
  policies?: Record<string, CustomPolicy>;
  /** Default: JSON lines on standard output. */
  logger?: Logger;
}

/** The operations that need both the store and Temporal. The REST API is a thin edge over these. */
export class Admin {
  readonly deliveries: DeliveryOperations;
  readonly endpoints: EndpointOperations;
  readonly accounts: AccountOperations;
  readonly events: EventOperations;
  readonly jobs: JobOperations;
  readonly keys: KeyOperations;
  readonly erasures: ErasureOperations;

  constructor(readonly services: Services) {
    this.deliveries = new DeliveryOperations(services);
    this.endpoints = new EndpointOperations(services);
    this.accounts = new AccountOperations(services);
    this.events = new EventOperations(services);
    this.jobs = new JobOperations(services);
    this.keys = new KeyOperations(services);
    this.erasures = new ErasureOperations(services);
  }

  /** The same operations, with this name in the audit trail. */
  as(actor: string): Admin {
    return new Admin({ ...this.services, actor });
  }
}

/** For a process that runs no worker. One that does has `worker.admin`, which starts deliveries sooner. */
export function createAdmin(options: AdminOptions): Admin {
  return new Admin(createServices(options));
}

export function createServices(options: AdminOptions, intake?: Intake): Services {
  const { store, client, taskQueue = DEFAULT_TASK_QUEUE, policies, logger = pino() } = options;
  const runs = new Runs(client, taskQueue, intake);
  return {
    store,
    runs,
    calls: new Calls(store, runs),
    catalog: createCatalog(policies),
    logger,
    actor: ACTORS.embedded,
  };
}
