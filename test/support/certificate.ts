import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDirectory } from './scratch';

/** A self-signed certificate for loopback. A process trusts it through NODE_EXTRA_CA_CERTS. */
export function makeCertificate() {
  const cwd = scratchDirectory();
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -keyout key.pem -out cert.pem';
  const names = '-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1';
  execFileSync('openssl', `${request} ${names}`.split(' '), { cwd, stdio: 'ignore' });
  const file = join(cwd, 'cert.pem');
  return { file, cert: readFileSync(file), key: readFileSync(join(cwd, 'key.pem')) };
}
