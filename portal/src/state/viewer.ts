import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type Access, allows } from '../../../src/core/access';
import type { Me } from '../api/me';

export const ViewerContext = createContext<Me>({ account: '', access: 'read', temporalRunsUrl: null });

export function useIsOperator(): boolean {
  return useContext(ViewerContext).account === null;
}

/** Whether the viewer is the operator, or has a token with this access. */
export function useMay(needed: Access): boolean {
  const { access } = useContext(ViewerContext);
  return access === null || allows(access, needed);
}

export function useMayEdit({ locked }: { locked: boolean }): boolean {
  const [isOperator, mayManage] = [useIsOperator(), useMay('manage')];
  return isOperator || (mayManage && !locked);
}
