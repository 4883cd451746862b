/** A Secret, ConfigMap or PVC for want of which a pod cannot start. */
export interface Lack {
  name: string;
  /** It could not be read, so it may exist by now. */
  isUnread?: boolean;
}

export interface Finding {
  /** False when the object may just be slow. */
  isFault: boolean;
  lacks?: Lack[];
}

/** What further reads add to a pod's failure. This `detail` takes the place of the failure's own. */
export type PodCause = Finding & { detail?: string };
