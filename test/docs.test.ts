import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, startProcess } from './support/processes';
import { scratchDirectory } from './support/scratch';

const MANUAL = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const FENCED = /^ *```(\w*).*\n([\s\S]*?)^ *```/gm;

const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const proseOf = (page) => read(page).replace(FENCED, '');

/** Each keeps its line numbers, so that an error points into the page. */
function snippetsOf(page) {
  const text = read(page);
  return [...text.matchAll(FENCED)]
    .filter(([, language]) => ['ts', 'typescript'].includes(language))
    .map(({ index, 2: code }) => {
      const line = text.slice(0, index).split('\n').length;
      return { name: `${page.replace('/', '-')}-${line}.mts`, source: '\n'.repeat(line) + code };
    });
}

/** Markdown's inline links, images and definitions, and HTML's attributes. */
function relativeLinksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/(?:\]\(|^\[[^\]]+\]: |(?:src|srcset|href)=")([^\s)"]+)/gm)]
    .map(([, target]) => target)
    .filter((target) => !/^[a-z]+:/.test(target));
}

/** As GitHub derives them from the headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
}

function resolves(page, link) {
  const [path, anchor] = decodeURI(link).split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(ROOT, target))) return false;
  return !anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor);
}

test("the manual's TypeScript compiles strictly against the built package", async () => {
  const snippets = MANUAL.flatMap(snippetsOf);
  expect(snippets).not.toEqual([]);

  // The snippets find `postrider` in the nearer node_modules, and every other package in the one above.
  const outer = scratchDirectory();
  const project = join(outer, 'project');
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  symlinkSync(ROOT, join(project, 'node_modules', 'postrider'), 'junction');
  symlinkSync(join(ROOT, 'node_modules'), join(outer, 'node_modules'), 'junction');
  for (const { name, source } of snippets) writeFileSync(join(project, name), source);
  const compilerOptions = { module: 'node20', strict: true, skipLibCheck: true, noEmit: true, types: ['node'] };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));

  const tsc = startProcess(join(ROOT, 'node_modules', '.bin', 'tsc'), [], { cwd: project });
  expect(await tsc.exited).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('every relative link and image leads to a file, and to a heading if it names one', () => {
  const pages = [...MANUAL, 'examples/README.md', 'CONTRIBUTING.md'];
  const links = pages.flatMap((page) => relativeLinksOf(page).map((link) => ({ page, link })));
  expect(links).not.toEqual([]);
  expect(links.filter(({ page, link }) => !resolves(page, link))).toEqual([]);
});
