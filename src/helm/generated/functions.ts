// The functions of Sprig that give another result each time: https://masterminds.github.io/sprig/
import { createCipheriv, createHash } from 'node:crypto';
import { compareSync } from 'bcryptjs';
import { digestOf } from '../../model/json.js';
import { answersRequest, type Certificate, type CertificateRequest } from './certificates.js';

export type Value = string | number | Certificate;

/** Gives so many bytes, which depend only on the call. */
type Draw = (length: number) => Buffer;

export interface Generator {
  argumentCount: number;
  /** Turns the text that `include` gives into the type that Sprig gives. */
  conversion?: string;
  /** Which argument is a CA. */
  issuerArgument?: number;
  /** A value of the same form that is not secret, and is the same in every run. */
  standIn: (args: unknown[], draw: Draw) => Value;
  /** A pattern for other results like `text`. A time has none, as templates show it in any form. */
  pattern?: (text: string) => string;
  /** Whether the function could have given this value. Without it, any value serves. */
  couldGive?: (value: Value, args: unknown[]) => boolean;
  /** A value serves only the arguments that it was made for. */
  dependsOnArguments?: boolean;
}

/** Is in each certificate and key that stands in for one. */
export const STAND_IN = 'kapplyStandIn';

const DIGITS = '0123456789';
const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const PEM = '-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----';
const BCRYPT = '\\$2[abxy]\\$\\d\\d\\$[./\\w]{53}';
const AES_BLOCK = 16;

function lengthOf(count: unknown): number {
  return typeof count === 'number' && count > 0 ? Math.floor(count) : 0;
}

function characters(alphabet: string, length: number, draw: Draw): string {
  return [...draw(length)].map((byte) => alphabet[byte % alphabet.length]).join('');
}

function randomText(alphabet: string, characterClass: string): Generator {
  return {
    argumentCount: 1,
    standIn: ([count], draw) => characters(alphabet, lengthOf(count), draw),
    pattern: ({ length }) => `${characterClass}{${length}}`,
  };
}

function pem(label: string, draw: Draw, names: unknown[] = []): string {
  return `-----BEGIN ${label}-----\n${STAND_IN}${characters(LETTERS, 43, draw)}${digestOf(names).slice(0, 8)}\n-----END ${label}-----\n`;
}

function certificate(names: (keyof CertificateRequest | 'days')[]): Generator {
  const requestOf = (args: unknown[]): CertificateRequest => ({
    commonName: '',
    ...Object.fromEntries(names.map((name, index) => [name, args[index]])),
  });
  return {
    argumentCount: names.length,
    conversion: 'fromJson',
    issuerArgument: names.includes('issuer') ? names.indexOf('issuer') : undefined,
    standIn: (args, draw) => {
      const { key, commonName, ips, dnsNames } = requestOf(args);
      // A key that the user gave is not generated.
      return {
        Cert: pem('CERTIFICATE', draw, [commonName, ips, dnsNames]),
        Key: typeof key === 'string' ? key : pem('RSA PRIVATE KEY', draw),
      };
    },
    pattern: () => PEM,
    couldGive: (value, args) => answersRequest(value as Certificate, requestOf(args)),
    dependsOnArguments: true,
  };
}

function bcryptStandIn(draw: Draw): string {
  return `$2a$10$${characters(LETTERS, 53, draw)}`;
}

/** Sprig's cost is 10. A far higher one would take hours to check. */
function isBcryptOf(password: unknown, hash: string): boolean {
  return /^\$2[aby]\$(0[4-9]|1[0-4])\$[./A-Za-z\d]{53}$/.test(hash) && compareSync(String(password), hash);
}

function encryptAes([password, text]: unknown[], iv: Buffer): string {
  if (text === '' || iv.length < AES_BLOCK) return '';
  const cipher = createCipheriv('aes-256-cbc', Buffer.concat([Buffer.from(String(password))], 32), iv);
  return Buffer.concat([iv, cipher.update(String(text)), cipher.final()]).toString('base64');
}

const KEY_LABELS: Record<string, string> = { dsa: 'DSA ', ecdsa: 'EC ', ed25519: '' };

function keyLabelOf(type: unknown): string {
  return `${KEY_LABELS[String(type)] ?? 'RSA '}PRIVATE KEY`;
}

export const GENERATORS: Record<string, Generator> = {
  randAlphaNum: randomText(LETTERS + DIGITS, '[a-zA-Z\\d]'),
  randAlpha: randomText(LETTERS, '[a-zA-Z]'),
  randNumeric: randomText(DIGITS, '\\d'),
  randAscii: randomText(LETTERS, '[ -~]'),
  randBytes: {
    argumentCount: 1,
    standIn: ([count], draw) => draw(lengthOf(count)).toString('base64'),
    pattern: ({ length }) => `[\\w+/=]{${length}}`,
  },
  randInt: {
    argumentCount: 2,
    conversion: 'atoi',
    standIn: ([min, max], draw) => Number(min) + (draw(6).readUIntBE(0, 6) % (Number(max) - Number(min)) || 0),
    pattern: () => '-?\\d+',
    couldGive: (value, [min, max]) => Number.isInteger(value) && +value >= Number(min) && +value < Number(max),
  },
  uuidv4: {
    argumentCount: 0,
    standIn: (_, draw) =>
      draw(15)
        .toString('hex')
        .replace(/(.{8})(.{4})(.{3})(.{3})/, '$1-$2-4$3-8$4-'),
    pattern: () => '[\\da-fA-F]{8}(?:-[\\da-fA-F]{4}){3}-[\\da-fA-F]{12}',
  },
  shuffle: {
    argumentCount: 1,
    standIn: ([text], draw) => characters(LETTERS, String(text).length, draw),
    pattern: ({ length }) => `.{${length}}`,
    dependsOnArguments: true,
  },
  now: {
    argumentCount: 0,
    conversion: 'toDate "2006-01-02T15:04:05.999999999Z07:00"',
    standIn: () => '2099-02-03T04:05:06.123456789+05:45',
  },
  ago: { argumentCount: 1, standIn: () => '1h2m3s', dependsOnArguments: true },
  bcrypt: {
    argumentCount: 1,
    standIn: (_, draw) => bcryptStandIn(draw),
    pattern: () => BCRYPT,
    couldGive: (value, [password]) => isBcryptOf(password, value as string),
    dependsOnArguments: true,
  },
  htpasswd: {
    argumentCount: 2,
    standIn: ([user], draw) => `${String(user)}:${bcryptStandIn(draw)}`,
    pattern: () => `[^\\s:"']*:${BCRYPT}`,
    couldGive: (value, [user, password]) => {
      const [name, hash = ''] = (value as string).split(':');
      return name === user && isBcryptOf(password, hash);
    },
    dependsOnArguments: true,
  },
  encryptAES: {
    argumentCount: 2,
    // A chart may decrypt it again.
    standIn: (args, draw) => encryptAes(args, draw(AES_BLOCK)),
    pattern: ({ length }) => `[\\w+/=]{${length}}`,
    couldGive: (value, args) =>
      value === encryptAes(args, Buffer.from(value as string, 'base64').subarray(0, AES_BLOCK)),
    dependsOnArguments: true,
  },
  genPrivateKey: {
    argumentCount: 1,
    standIn: ([type], draw) => pem(keyLabelOf(type), draw),
    pattern: () => PEM,
    couldGive: (value, [type]) => (value as string).startsWith(`-----BEGIN ${keyLabelOf(type)}-----`),
  },
  genCA: certificate(['commonName', 'days']),
  genCAWithKey: certificate(['commonName', 'days', 'key']),
  genSelfSignedCert: certificate(['commonName', 'ips', 'dnsNames', 'days']),
  genSelfSignedCertWithKey: certificate(['commonName', 'ips', 'dnsNames', 'days', 'key']),
  genSignedCert: certificate(['commonName', 'ips', 'dnsNames', 'days', 'issuer']),
  genSignedCertWithKey: certificate(['commonName', 'ips', 'dnsNames', 'days', 'issuer', 'key']),
};

export function generatorOf(name: string): Generator | undefined {
  return Object.hasOwn(GENERATORS, name) ? GENERATORS[name] : undefined;
}

/** One evaluation of a generating function. */
export interface Call {
  /** Its site, and how many calls that site has made before in this render. */
  id: string;
  site: string;
  generator: Generator;
  args: unknown[];
}

export function isTime({ generator }: Call): boolean {
  return generator.pattern === undefined;
}

/** Each `variant` gives another. */
export function standInOf({ id, generator, args }: Call, variant = 0): Value {
  const draw: Draw = (outputLength) => createHash('shake256', { outputLength }).update(`${id} ${variant}`).digest();
  return generator.standIn(args, draw);
}
