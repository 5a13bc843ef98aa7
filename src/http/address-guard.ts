import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { messageOf, PostriderError, quote } from '../core/errors';
import { SendError } from './attempt-error';

export type Resolver = (hostname: string) => Promise<LookupAddress[]>;

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** Decides which addresses may be dialled: public ones, and those in the allowed networks. */
export class AddressGuard {
  private readonly allowed: [Address, number][];
  private readonly lookUps = new Map<string, Promise<LookupAddress[]>>();

  constructor(
    allowNetworks: readonly string[] = [],
    private readonly resolver: Resolver = (hostname) => lookup(hostname, { all: true }),
    /** For URLs that a merchant set, who is not to learn what the operator's names resolve to. */
    private readonly isMerchants = false,
  ) {
    this.allowed = allowNetworks.map((text) =>
      parseNetwork(text, `POSTRIDER_${isMerchants ? 'MERCHANT_' : ''}ALLOW_NETWORKS`),
    );
  }

  permits(text: string): boolean {
    // `process` unwraps an IPv4 address that is dressed as IPv6.
    const address = ipaddr.process(text);
    const within = (network: [Address, number]) => address.kind() === network[0].kind() && address.match(network);
    const isPublic = address.range() === 'unicast' && (address.kind() === 'ipv4' || within(GLOBAL_IPV6));
    return isPublic || this.allowed.some(within);
  }

  /** The addresses to dial for a host. The caller dials exactly these, so a second answer from DNS cannot matter. */
  async resolve(hostname: string): Promise<[LookupAddress, ...LookupAddress[]]> {
    const family = isIP(hostname);
    const [first, ...others] = family ? [{ address: hostname, family }] : await this.lookUp(hostname);
    if (!first) throw new SendError('dns', `The name ${hostname} has no address.`);
    const blocked = [first, ...others].find(({ address }) => !this.permits(address));
    if (!blocked) return [first, ...others];
    if (this.isMerchants) throw new SendError('blocked', `${hostname} is not a public address. Use one that is.`);
    throw new SendError(
      'blocked',
      `${blocked.address} is not a public address. To deliver there, add its network to POSTRIDER_ALLOW_NETWORKS.`,
    );
  }

  /** A look-up holds one of Node's few threads, so a name whose server is dead gets one and not one for each attempt. */
  private lookUp(hostname: string): Promise<LookupAddress[]> {
    const lookUp =
      this.lookUps.get(hostname) ??
      this.resolver(hostname)
        .catch((error) =>
          Promise.reject(
            new SendError('dns', `The name ${hostname} could not be resolved (${messageOf(error)}).`, { cause: error }),
          ),
        )
        .finally(() => this.lookUps.delete(hostname));
    this.lookUps.set(hostname, lookUp);
    return lookUp;
  }
}

function parseNetwork(text: string, setting: string): [Address, number] {
  const family = isIP(text.split('/')[0] ?? '');
  const cidr = text.includes('/') ? text : `${text}/${family === 4 ? 32 : 128}`;
  if (family && ipaddr.isValidCIDR(cidr)) return ipaddr.parseCIDR(cidr);
  throw new PostriderError(
    'invalid_settings',
    `${setting}: ${quote(text)} is not a network. Write it like 10.0.0.0/8 or fd00::/8.`,
  );
}
