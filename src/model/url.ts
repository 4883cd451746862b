// The entries of `manifests` that name something on the network. They may hold credentials.

/** Also a broken one, as in quotes, which an error about a path would show. A Windows drive has only one letter. */
export function isUrl(entry: string): boolean {
  return entry.includes('://', 2);
}

/** The only form in which a URL is shown or stored: a user, a password and a query may each be a credential. */
export function withoutCredentials(url: string | URL): string {
  const { protocol, host, pathname } = new URL(url);
  return `${protocol}//${host}${pathname}`;
}

/** For what another program printed. */
export function withoutCredentialsIn(text: string): string {
  return text.replace(/(?<=:\/\/)[^\s/"]*@/g, '').replace(/(:\/\/[^\s"?]+)\?[^\s"]*/g, '$1');
}
