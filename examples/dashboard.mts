// A platform's dashboard that embeds the portal for the merchant who is signed in.
import express from 'express';

const { POSTRIDER_URL = 'http://127.0.0.1:8080', POSTRIDER_API_KEY = '', PORT = '3000' } = process.env;
const app = express();

app.get('/', (_request, response) => {
  response.type('html').send(`<!doctype html>
    <html lang="en">
    <title>Acme Payments</title>
    <h1>Acme Payments: your webhooks</h1>
    <iframe title="Webhooks" src="/webhooks" allow="clipboard-write *" style="width: 100%; height: 80vh; border: 0"></iframe>`);
});

// The API key stays on this server. The browser gets a short-lived token, in a fragment, which it sends to nobody.
app.get('/webhooks', async (_request, response) => {
  const account = 'shop'; // From your own session.
  const answer = await fetch(`${POSTRIDER_URL}/v1/accounts/${encodeURIComponent(account)}/tokens`, {
    method: 'POST',
    headers: { authorization: `Bearer ${POSTRIDER_API_KEY}` },
    body: JSON.stringify({ access: 'manage', expiresInMs: 3_600_000 }),
  });
  const { portalUrl, detail } = (await answer.json()) as { portalUrl?: string; detail?: string };
  if (portalUrl) response.set('cache-control', 'no-store').redirect(portalUrl);
  else response.status(502).type('text').send(`Postrider made no token: ${detail}`);
});

app.listen(Number(PORT), '127.0.0.1', () => console.log(`The dashboard is at http://localhost:${PORT}`));
