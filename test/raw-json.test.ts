import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rawMember } from '../src/core/raw-json';

test('a member is cut out exactly as it was written, whatever surrounds it', () => {
  const space = fc.constantFrom('', ' ', '\r\n\t');
  const isExact = fc.property(fc.json({ stringUnit: 'binary' }), fc.json(), space, (value, other, gap) => {
    const members = [`"a"${gap}:${other}`, `"payload"${gap}:${gap}${value}${gap}`, `"z":{"payload":${other}}`];
    expect(rawMember(`${gap}{${members.join(`,${gap}`)}}`, 'payload')).toBe(value);
  });
  fc.assert(isExact, { seed: 1, numRuns: 1000 });
});

test.each([
  ['{"p\\u0061yload":1.0}', '1.0'],
  ['{"payload":1,"payload":[2 , "}"]}', '[2 , "}"]'],
  ['{"a":"payload","b":{"payload":1}}', undefined],
  ['{"payload":"a\u2028b"}', '"a\u2028b"'],
])('the payload of %s is %s, as JSON.parse would have it', (json, expected) => {
  expect(rawMember(json, 'payload')).toBe(expected);
});
