import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';

/** Text is written as it is, an object as YAML and a list as one document each. Null removes the file. */
export type Files = Record<string, string | object | null>;

export interface Workspace {
  path: string;
  write(files: Files): Workspace;
}

export function toYaml(content: object): string {
  const documents = Array.isArray(content) ? content : [content];
  return documents.map((document) => dump(JSON.parse(JSON.stringify(document)))).join('---\n');
}

/** A folder that is removed when the test run ends. */
export function workspace(files: Files = {}): Workspace {
  const path = realpathSync(mkdtempSync(join(process.env.KAPPLY_SCRATCH ?? tmpdir(), 'workspace-')));
  const self: Workspace = {
    path,
    write(written) {
      for (const [name, content] of Object.entries(written)) {
        const file = join(path, name);
        mkdirSync(dirname(file), { recursive: true });
        if (content === null) rmSync(file, { recursive: true, force: true });
        else writeFileSync(file, typeof content === 'string' ? content : toYaml(content));
      }
      return self;
    },
  };
  return self.write(files);
}
