import { once } from 'node:events';
import { createServer, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';

interface Answer {
  status: number;
  body?: object;
}

export interface Shop {
  url: string;
  /** From now on, gives these answers in turn, and then repeats the last. */
  answers(...answers: Answer[]): void;
  /** From now on, takes everything in silence. Resolves once this many different deliveries have come. */
  takes(count: number): Promise<void>;
  close(): void;
}

/** The receiving side of the demo. It prints each request that reaches it. */
export async function startShop(): Promise<Shop> {
  let script: Answer[] = [];
  let attempt = 0;
  let firstAt = 0;
  let count: ((id: unknown) => void) | undefined;

  const server = createServer((request, response) => {
    if (count) {
      count(request.headers['webhook-id']);
      return response.end();
    }
    if (++attempt === 1) firstAt = Date.now();
    const { status, body } = script[attempt - 1] ?? script.at(-1) ?? { status: 200 };
    const elapsed = ((Date.now() - firstAt) / 1000).toFixed(1);
    console.log(`   request ${attempt}  +${elapsed} s  POST ${request.url} → ${status} ${STATUS_CODES[status]}`);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    answers(...answers) {
      script = answers;
      attempt = 0;
    },
    takes(expected) {
      const seen = new Set();
      return new Promise((resolve) => {
        count = (id) => seen.add(id).size === expected && resolve();
      });
    },
    close: () => server.close().closeAllConnections(),
  };
}
