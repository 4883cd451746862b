/** In bytes, which are never fewer than characters, with the blank line that follows a block. */
export function sizeOf(block: string): number {
  return Buffer.byteLength(block) + 2;
}

/** Renders as many of the items as fit in `room`, then says how many did not. That last block may run over. */
export function fitting<Item>(
  items: readonly Item[],
  room: number,
  render: (item: Item) => string,
  more: (words: string) => string,
): string[] {
  const blocks: string[] = [];
  for (const item of items) {
    const block = render(item);
    room -= sizeOf(block);
    if (room < 0) return [...blocks, more(`… and ${items.length - blocks.length} more`)];
    blocks.push(block);
  }
  return blocks;
}
