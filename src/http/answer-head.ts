import type { Socket } from 'node:net';

export const MAX_HEAD_BYTES = 64 * 1024;

const END_OF_HEAD = /\r?\n\r?\n/;
const INTERIM = /^HTTP\/1\.\d 1(?!01)/;

/**
 * Hands undici each answer's head in the one form that it reads. It drops the connection at a `100 Continue` that it did
 * not ask for (RFC 9110, 15.2) and at a line that ends in a bare LF (RFC 9112, 2.2), after the receiver has acted.
 * This listener must come before undici's own.
 */
export function tidyAnswerHeads(socket: Socket): Socket {
  let answeredUpTo = socket.bytesWritten;
  let held = '';
  return socket.on('readable', () => {
    // A request is written at once, and the next only after its answer. So what follows a write starts with a head.
    const chunk: Buffer | null = socket.bytesWritten === answeredUpTo ? null : socket.read();
    if (chunk === null) return;
    held += chunk.toString('latin1');
    let end = END_OF_HEAD.exec(held);
    while (end && INTERIM.test(held)) {
      held = held.slice(end.index + end[0].length);
      end = END_OF_HEAD.exec(held);
    }
    if (!end && held.length <= MAX_HEAD_BYTES && 'HTTP/'.startsWith(held.slice(0, 5))) return;
    const headLength = end ? end.index + end[0].length : 0;
    const tidy = held.slice(0, headLength).replace(/\r?\n/g, '\r\n') + held.slice(headLength);
    answeredUpTo = socket.bytesWritten;
    held = '';
    socket.unshift(Buffer.from(tidy, 'latin1'));
  });
}
