import { defineConfig } from 'vite';

export default defineConfig({
  // Relative, so that the portal also works behind a proxy that serves it under a path.
  base: './',
  build: {
    outDir: '../dist/portal',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
  },
});
