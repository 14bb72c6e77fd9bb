import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { compileAgainstSource } from './type-errors.js';

const pages = ['.', 'docs', 'test', 'bench'].flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name)),
);

const FENCE = /^ *(`{3,})(\w*).*\n([^]*?)^ *\1 *$/gm;
const read = (page: string) => readFileSync(page, 'utf8');
const proseOf = (page: string) => read(page).replace(FENCE, '');

function examplesOf(page: string) {
  const text = read(page);
  return [...text.matchAll(FENCE)]
    .filter(([, , language]) => language === 'ts' || language === 'typescript')
    .map((block) => {
      const line = text.slice(0, block.index).split('\n').length;
      // Padded, so that an error gives its line in the page.
      return { page, line, path: resolve(`${page}.${line}.ts`), source: '\n'.repeat(line) + block[3] };
    });
}

/** As GitHub makes them. */
function anchorsOf(page: string): string[] {
  const slugs = [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function leadsSomewhere(page: string, link: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

describe('the example', () => {
  const examples = pages.flatMap(examplesOf);
  let errorsOf: (path: string) => string[];

  beforeAll(() => {
    errorsOf = compileAgainstSource(new Map(examples.map(({ path, source }) => [path, source])));
  });

  test.each(examples)('at $page:$line compiles', ({ path }) => {
    expect(errorsOf(path)).toEqual([]);
  });
});

test.each(pages)('the relative links of %s lead to a file and heading that exist', (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?![a-z]+:)([^)\s]+)/g)].map(([, link]) => link!);
  expect(links.filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});

test('the README links to every page of the manual', () => {
  expect(pages.filter((page) => page.startsWith('docs') && !read('README.md').includes(`](${page}`))).toEqual([]);
});
