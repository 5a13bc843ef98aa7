import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Me } from '../api/me';

export const ViewerContext = createContext<Me>({ account: '', temporalRunsUrl: null });

export function useIsOperator(): boolean {
  return useContext(ViewerContext).account === null;
}
