import { z } from 'zod';
import { wholeNumberText } from './fields';

export const pageQuerySchema = z.strictObject({
  limit: wholeNumberText(1, 250).default(50),
  cursor: z.string().max(400).optional().describe('The nextCursor of the page before.'),
});

export interface PageQuery {
  limit: number;
  cursor?: string;
}

export interface Page<T> {
  data: T[];
  nextCursor: string | null;
}
