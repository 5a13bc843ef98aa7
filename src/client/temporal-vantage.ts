import type { DeliveryState, Kind } from '../core/delivery';
import { baseName, createCatalog, resolvePolicy } from '../core/policy-catalog';
import type { Policy } from '../core/policy-schema';
import type { DeliveryRequest } from '../core/request';
import { initialState } from '../core/transitions';
import type { Identity, Vantage } from './deliveries';
import { currentState, describeRun, kindOf, readState } from './run-state';
import { isOpen, type Runs } from './runs';

/** What can be learnt of deliveries through Temporal alone. It turns to a worker only where it must. */
export class TemporalVantage implements Vantage {
  private readonly policies = new Map(createCatalog());

  constructor(private readonly runs: Runs) {}

  async vet(identity: Identity, request: DeliveryRequest): Promise<{ state: DeliveryState }> {
    // Policies beyond the built-in ones are named at the worker, so an unknown name is asked about.
    if (!this.policies.has(baseName(identity.kind, request.policy))) {
      const named = await this.runs.lookUp<Record<string, Policy>>('policyLookup');
      for (const [name, policy] of Object.entries(named)) this.policies.set(name, policy);
    }
    const { name, policy } = resolvePolicy(this.policies, identity.kind, request.policy);
    const { maxAttempts = policy.maxAttempts } = request;
    return { state: initialState({ ...identity, policy: name, maxAttempts }, request) };
  }

  stateNow(id: string, timeoutMs?: number): Promise<DeliveryState> {
    return currentState(this.runs, id, timeoutMs);
  }

  /** An open run takes any signal, with no worker needed to ask first. */
  async beforeCommand(id: string): Promise<DeliveryState | Kind> {
    const run = await describeRun(this.runs, id);
    return (isOpen(run) && kindOf(run)) || readState(this.runs, id, run);
  }
}
