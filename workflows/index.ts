// The workflow bundle's entry. Its modules are loaded once and shared by all runs, so none may keep state of its own.
export { alertWatch } from './alert-watch';
export { batchIntake, deliveryBatch } from './batch';
export { orderSubmission, webhookDelivery } from './delivery';
export { erasure } from './erasure';
export { eventFanOut } from './fan-out';
export { bulkRetry, eventReplay } from './jobs';
export { deliveryLookup, policyLookup } from './lookups';
export { logMaintenance, recheckDeliveries } from './upkeep';
