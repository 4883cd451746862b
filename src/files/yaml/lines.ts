import { EVENT_ID, getScalarValue, type Event } from 'js-yaml';
import type { Path } from '../../model/json.js';
import { lineCounter, type DocumentText } from './split.js';

/** The line of a value, or of its key, and those of its fields or items. */
export interface LineTree {
  line: number;
  children?: Map<string | number, LineTree>;
}

function offsetOf(event: Event): number {
  if ('start' in event) return event.start;
  if ('valueStart' in event) return event.valueStart;
  return 'anchorStart' in event ? event.anchorStart : -1;
}

/** Walks the events of a document that parsed, and keeps lines down to `depth` levels. */
export function lineTree(events: Event[], { text, line }: DocumentText, depth: number): LineTree {
  const lineAt = lineCounter(text, line);
  let next = 1;
  const read = (levelsLeft: number, keyLine?: number): LineTree => {
    const event = events[next++];
    const node: LineTree = { line: keyLine ?? lineAt(event ? offsetOf(event) : 0) };
    if (event?.type !== EVENT_ID.MAPPING && event?.type !== EVENT_ID.SEQUENCE) return node;
    if (levelsLeft > 0) node.children = new Map();
    for (let index = 0, first = events[next]; first && first.type !== EVENT_ID.POP; first = events[next], index++) {
      const key = event.type === EVENT_ID.MAPPING ? read(0) : undefined;
      const child = read(levelsLeft - 1, key?.line);
      node.children?.set(key && first.type === EVENT_ID.SCALAR ? getScalarValue(text, first) : index, child);
    }
    next++;
    return node;
  };
  return read(depth);
}

/** The line of a field, or of its nearest parent in the tree. */
export function lineIn(tree: LineTree, path: Path): number {
  let node = tree;
  for (const step of path) {
    const child = node.children?.get(step);
    if (!child) break;
    node = child;
  }
  return node.line;
}
