import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isList, textAt } from '../../model/json.js';

/** As Sprig has it, in PEM. */
export interface Certificate {
  Cert: string;
  Key: string;
}

/** Starts the text in the place of a part that no live object holds. Most charts drop the key of their CA. */
export const UNKNOWN_PART = 'kapply-unknown-part';

export function isUnknown(part: unknown): boolean {
  return typeof part === 'string' && part.startsWith(UNKNOWN_PART);
}

export interface CertificateRequest {
  commonName: unknown;
  ips?: unknown;
  dnsNames?: unknown;
  issuer?: unknown;
  key?: unknown;
}

export function isInLastThird({ Cert }: Certificate, now: number): boolean {
  if (isUnknown(Cert)) return false;
  const { validFrom, validTo } = new X509Certificate(Cert);
  const [from, to] = [Date.parse(validFrom), Date.parse(validTo)];
  // One that was never valid would be renewed by every deploy.
  return to > from && now > to - (to - from) / 3;
}

function textsOf(list: unknown): string[] {
  return isList(list) ? list.map(String) : [];
}

function hasNames(certificate: X509Certificate, { commonName, ips, dnsNames }: CertificateRequest): boolean {
  const names = certificate.subjectAltName?.split(', ') ?? [];
  const wanted = new Set(textsOf(dnsNames).map((name) => `DNS:${name}`));
  return (
    (textAt(certificate.toLegacyObject(), 'subject', 'CN') ?? '') === commonName &&
    [...wanted].every((name) => names.includes(name)) &&
    textsOf(ips).every((ip) => certificate.checkIP(ip)) &&
    new Set(names).size === wanted.size + new Set(textsOf(ips)).size
  );
}

/** Whether Sprig could have made the certificate for this request, as far as its parts are known. */
export function answersRequest({ Cert, Key }: Certificate, request: CertificateRequest): boolean {
  if (isUnknown(Cert)) return true;
  const issuer = textAt(request.issuer, 'Cert') ?? UNKNOWN_PART;
  const keys = isUnknown(Key) ? [] : [Key, ...(typeof request.key === 'string' ? [request.key] : [])];
  try {
    const certificate = new X509Certificate(Cert);
    return (
      hasNames(certificate, request) &&
      keys.every((key) => certificate.checkPrivateKey(createPrivateKey(key))) &&
      (isUnknown(issuer) || certificate.verify(new X509Certificate(issuer).publicKey))
    );
  } catch {
    // The live object holds something else than PEM.
    return false;
  }
}
