import { messageOf, UserError } from '../../model/errors.js';
import { inlinePem, inputPath, type LoginContext, type Profile } from './context.js';
import { expiryOf, type Credential, type CredentialSource } from './credentials.js';

const REMEDY = 'It needs a GitHub Actions job with the permission "id-token: write".';

/** The inputs `server` and `certificate-authority`. */
export function keylessProfile(context: LoginContext, server: string): Profile {
  const { settings, host } = context;
  const authority = settings.certificateAuthority?.trim();
  const trust = !authority
    ? {}
    : inlinePem(authority)
      ? { 'certificate-authority-data': authority }
      : { 'certificate-authority': inputPath(context, authority) };
  const entry = { folder: host.workspace, origin: 'inputs' };
  return { cluster: { ...entry, fields: { server, ...trust } }, user: { ...entry, fields: {} } };
}

/** The job's OIDC token. */
export function keylessSource({ settings: { oidcAudience }, host: { oidcToken } }: LoginContext): CredentialSource {
  if (!oidcToken)
    throw new UserError(`The input server asks for keyless login, but there is no OIDC token here. ${REMEDY}`);
  const fetch = async (): Promise<Credential> => {
    const token = await oidcToken(oidcAudience).catch((error: unknown) => {
      if (error instanceof UserError) throw error;
      throw new UserError(
        `Cannot get an OIDC token for keyless login: ${messageOf(error).trim().replace(/\.$/, '')}. ${REMEDY}`,
      );
    });
    return { token, expires: expiryOf(token) };
  };
  const audience = oidcAudience ? `the audience ${JSON.stringify(oidcAudience)}` : 'the default audience';
  return { description: `the job's OIDC token for ${audience}`, renewable: true, fetch };
}
