import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { marked, type Token } from 'marked';

const PAGES = ['.', 'docs'].flatMap((folder) =>
  readdirSync(folder).flatMap((name) => (name.endsWith('.md') ? join(folder, name) : [])),
);

function tokensOf(page: string) {
  const tokens: Token[] = [];
  void marked.walkTokens(marked.lexer(readFileSync(page, 'utf8')), (token) => void tokens.push(token));
  return tokens;
}

/** As GitHub makes them from headings. */
function anchorsOf(page: string) {
  return tokensOf(page).flatMap((token) =>
    token.type === 'heading'
      ? token.text
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-')
      : [],
  );
}

function isBroken(link: string, page: string) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

test.each(PAGES)('every link in %s leads to a file and a heading that exist', (page) => {
  const links = tokensOf(page).flatMap((token) => (token.type === 'link' || token.type === 'image' ? token.href : []));
  expect(links.filter((link) => !/^\w+:/.test(link) && isBroken(link, page))).toEqual([]);
});
