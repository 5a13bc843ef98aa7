// Stand-ins for your payment provider and your help desk. Activities can run twice, so give real calls an idempotency key.

export async function authorizeCard(cartId: string, amountCents: number): Promise<string> {
  const holdId = `hold-${cartId}`;
  console.log(`Authorized ${holdId} for ${amountCents} cents`);
  return holdId;
}

export async function captureCard(holdId: string): Promise<void> {
  console.log(`Captured ${holdId}`);
}

export async function releaseCard(holdId: string): Promise<void> {
  console.log(`Released ${holdId}`);
}

export async function alertSupport(message: string): Promise<void> {
  console.log(`To support: ${message}`);
}
