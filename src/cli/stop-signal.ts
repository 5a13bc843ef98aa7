/** Resolves at SIGINT or SIGTERM. Later ones are ignored, since npm passes on a Ctrl-C that we have had already. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
}
