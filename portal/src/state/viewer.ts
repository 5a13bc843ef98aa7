import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { allows, MANAGE, type Need } from '../../../src/core/access';
import type { Me } from '../api/me';

export const ViewerContext = createContext<Me>({ account: '', access: 'read', role: null, temporalRunsUrl: null });

export function useIsOperator(): boolean {
  return useContext(ViewerContext).account === null;
}

export function useMay(need: Need): boolean {
  return allows(useContext(ViewerContext), need);
}

/** For what a token may do only to an endpoint that is not locked. */
export function useMayEdit({ locked }: { locked: boolean }, need: Need = MANAGE): boolean {
  const [isOperator, may] = [useIsOperator(), useMay(need)];
  return may && (isOperator || !locked);
}
