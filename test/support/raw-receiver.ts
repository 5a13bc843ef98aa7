import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

/** A receiver that answers in bytes, for what an HTTP server would refuse to do. */
export async function startRawReceiver(onRequest: (socket: Socket, count: number) => unknown) {
  const requests: string[] = [];
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    socket.on('data', (chunk) => {
      if (String(chunk).startsWith('POST ')) onRequest(socket, requests.push(String(chunk)));
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, port, requests, sockets };
}
