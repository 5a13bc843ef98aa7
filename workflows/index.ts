// The workflow bundle's entry. Its modules are loaded once and shared by all runs, so none may keep state of its own.
export { alertWatch } from './alert-watch';
export { bulkRetry } from './bulk-retry';
export { orderSubmission, webhookDelivery } from './delivery';
export { eventFanOut } from './fan-out';
export { deliveryLookup, policyLookup } from './lookups';
export { logMaintenance, recheckDeliveries } from './upkeep';
