export type { Attempt, DeliveryState, Kind, Reason, Status, SubmissionResult } from '../core/delivery';
export { type ErrorCode, PostriderError } from '../core/errors';
export type { Backoff, CustomPolicy, Policy } from '../core/policy-schema';
export type { Published, PublishRequest, RetryOptions, SendRequest } from '../core/request';
export type { PostriderClient, WaitOptions } from './client';
export { type ConnectOptions, connect } from './connect';
