/** Runs a script and then exits, on Ctrl-C too, so that the exit handlers stop every server that it started. */
export function runMain(main: () => Promise<void>): void {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
  // Receivers do not keep the process alive, although it may be waiting only for them.
  setInterval(() => {}, 60_000);
  main().then(
    () => process.exit(),
    (error) => {
      console.error(error);
      process.exit(1);
    },
  );
}
