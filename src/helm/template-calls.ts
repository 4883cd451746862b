// Finds the calls of functions in a Go template: https://pkg.go.dev/text/template#hdr-Pipelines

export interface Span {
  start: number;
  end: number;
}

export interface TemplateCall {
  name: string;
  /** Where the name stands. */
  at: Span;
  operands: Span[];
  /** It follows a `|`, which gives it one more argument. */
  isPiped: boolean;
  /** Where the first command of its pipeline starts. */
  head: number;
  /** The whole `{{ … }}`. */
  action: Span;
}

const COMMENT = /\{\{(?:-\s)?\/\*[^]*?(?:\*\/|$)/y;
const TOKEN =
  /[ \t\r\n]+|-?\}\}|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|[^ \t\r\n|(),=:"`'}]+|[^]/y;

const LEADS_TO_COMMAND = /^(-|=|if|else|with|range|template|block)$/;
/** What follows is the name of a template, and then comes the command. */
const TAKES_NAME = /^\{\{-?\s*(template|block)\s+$/;

/** A pipeline: the action itself, or one in parentheses. */
interface Pipeline {
  start: number;
  isPiped: boolean;
  /** Where its first command starts, which is after any keyword and declaration. */
  head?: number;
  /** The operands of the command being read, if it calls a wanted function. */
  operands?: Span[];
}

function matchAt(pattern: RegExp, text: string, index: number): string | undefined {
  pattern.lastIndex = index;
  return pattern.exec(text)?.[0];
}

/** Reads the action that opens at `open`, and gives where it ends. */
function readAction(text: string, open: number, wants: Wanted, calls: TemplateCall[]): number {
  const found: Omit<TemplateCall, 'action'>[] = [];
  const outer: Pipeline[] = [];
  let pipeline: Pipeline = { start: open, isPiped: false };
  let end = open + '{{'.length;
  for (let token; (token = matchAt(TOKEN, text, end));) {
    const start = end;
    end += token.length;
    if (token.endsWith('}}')) break;
    if (token === '|') pipeline = { ...pipeline, isPiped: true, operands: undefined };
    else if (LEADS_TO_COMMAND.test(token) || TAKES_NAME.test(text.slice(open, start))) pipeline.head = undefined;
    else if (token === '(') {
      pipeline.head ??= start;
      outer.push(pipeline);
      pipeline = { start, isPiped: false };
    } else if (token === ')') {
      const group = { start: pipeline.start, end };
      pipeline = outer.pop() ?? pipeline;
      pipeline.operands?.push(group);
    } else if (!/^[ \t\r\n]/.test(token)) {
      // A field of a group, as in `(lookup …).data`, is part of that operand.
      const head = (pipeline.head ??= start);
      const last = pipeline.operands?.at(-1);
      if (last?.end === start) last.end = end;
      else pipeline.operands?.push({ start, end });

      const [name = ''] = token.split('.');
      const takes = wants(name);
      if (!takes) continue;
      const call = { name, at: { start, end: start + name.length }, head, operands: [], isPiped: pipeline.isPiped };
      if (takes === 'arguments') pipeline.operands = call.operands;
      found.push(call);
    }
  }
  const action = { start: open, end };
  calls.push(...found.map((call) => ({ ...call, action })));
  return end;
}

/** What a function takes, or undefined to pass it over. One that takes nothing may itself be an operand. */
export type Wanted = (name: string) => 'arguments' | 'nothing' | undefined;

/** In the order of the text. A template that is not valid is Helm's to report, so it gives whatever can be read. */
export function callsIn(text: string, wants: Wanted): TemplateCall[] {
  const calls: TemplateCall[] = [];
  for (let open = text.indexOf('{{'); open >= 0;) {
    const comment = matchAt(COMMENT, text, open);
    open = text.indexOf('{{', comment ? open + comment.length : readAction(text, open, wants, calls));
  }
  return calls;
}
