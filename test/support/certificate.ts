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

/** A private authority. */
export function makeAuthority() {
  const cwd = scratchDirectory();
  const openssl = (args: string) => execFileSync('openssl', args.split(' '), { cwd, stdio: 'ignore' });
  const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
  openssl(`req -x509 ${newKey} -days 2 -keyout ca.key -out ca.pem -subj /CN=authority`);
  return {
    ca: read('ca.pem'),
    issue(name: string, altName = 'IP:127.0.0.1') {
      openssl(`req ${newKey} -keyout key.pem -out csr.pem -subj /CN=${name} -addext subjectAltName=${altName}`);
      openssl('x509 -req -in csr.pem -CA ca.pem -CAkey ca.key -days 1 -copy_extensions copy -out cert.pem');
      return { cert: read('cert.pem'), key: read('key.pem') };
    },
  };
}
