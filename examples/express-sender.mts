// An Express application that tells a merchant of each payment, and answers without waiting for the merchant.
import express, { type ErrorRequestHandler } from 'express';
import { connect, PostriderError } from 'postrider/client';

const { PORT = '3000', MERCHANT_URL = 'http://127.0.0.1:9000' } = process.env;

// One client for the whole process.
const postrider = await connect();
const app = express();

app.post('/payments/:paymentId/confirm', express.json(), async (request, response) => {
  const { paymentId } = request.params;
  const { id } = await postrider.send({
    url: MERCHANT_URL,
    eventType: 'payment.succeeded',
    payload: { type: 'payment.succeeded', paymentId, amountCents: request.body?.amountCents },
    reference: paymentId,
    // If this route is called again, the merchant still gets one webhook. Keep clocks and random ids out of the payload.
    idempotencyKey: `payment.succeeded:${paymentId}`,
  });
  // Temporal has stored it, so it is delivered even if this process dies now.
  response.status(202).json({ deliveryId: id });
});

app.get('/deliveries/:id', async (request, response) => {
  const { status, attemptCount, nextAttemptAt, lastError } = await postrider.status(request.params.id);
  response.json({ status, attemptCount, nextAttemptAt, lastError });
});

const STATUS_BY_CODE: Record<string, number> = { invalid_request: 400, not_found: 404, idempotency_conflict: 409 };

const onError: ErrorRequestHandler = (error, _request, response, next) => {
  if (!(error instanceof PostriderError)) return next(error);
  response.status(STATUS_BY_CODE[error.code] ?? 503).json({ code: error.code, message: error.message });
};
app.use(onError);

app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Taking payments on http://127.0.0.1:${PORT}`);
});
