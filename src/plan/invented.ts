import type { Path } from '../model/json.js';
import { isSecret } from '../model/object.js';
import type { Apply } from './change.js';
import type { PlanContext } from './context.js';
import { planObject } from './plan-object.js';

function isChecksum(path: Path): boolean {
  return path.at(-2) === 'annotations' && /checksum/i.test(`${path.at(-1)}`);
}

/**
 * The checksum of a Secret with an invented value is invented too, and so it is kept as it is. But it is there to
 * restart the pods when the Secret does change.
 */
export async function withFreshChecksums(applies: Apply[], context: PlanContext): Promise<Apply[]> {
  const hasChangedSecret = applies.some(
    ({ action, declared }) => action !== 'none' && isSecret(declared.object) && declared.manifest.volatilePaths?.length,
  );
  if (!hasChangedSecret) return applies;
  return Promise.all(
    applies.map(async (apply) => {
      const { declared } = apply;
      const renewed = declared.manifest.volatilePaths?.filter(isChecksum) ?? [];
      return renewed.length > 0 && apply.live ? planObject({ ...declared, renewed }, context) : apply;
    }),
  );
}
