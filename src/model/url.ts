// The entries of `manifests` that name something on the network. They may hold credentials.

/** A scheme has two letters or more, so that a Windows drive is none. */
export function isUrl(entry: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(entry);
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
