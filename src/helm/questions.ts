// Answers what the rewritten templates of one render ask.
import { generatorOf, type Call, type Value } from './generated/functions.js';
import type { AnsweredCall, RenderOptions } from './output.js';
import { rewriteTemplate, type Question } from './rewrite.js';

/** Adds each call to `calls`, with its value. Helm asks one question at a time. */
export function answering(
  options: Promise<RenderOptions>,
  calls: AnsweredCall[],
): (question: unknown) => Promise<object> {
  const counts = new Map<string, number>();
  let open: Call | undefined;
  const answer = (call: Call, value: Value | undefined): object => {
    open = value === undefined ? call : undefined;
    if (value !== undefined) calls.push({ ...call, value });
    return { value };
  };
  return async (asked) => {
    const question = asked as Question;
    const { revision, isUpgrade, answers } = await options;
    if (question.type === 'release') return { revision, isUpgrade };
    if (question.type === 'tpl') return { text: btoa(rewriteTemplate(atob(question.text), question.site)) };
    if (question.type === 'result') return open ? answer(open, answers.record?.(open, question.value as Value)) : {};

    const { site, name, args } = question;
    const [generator, count = 0] = [generatorOf(name), counts.get(site)];
    if (!generator) return {};
    counts.set(site, count + 1);
    const call = { id: `${site}.${count}`, site, generator, args };
    return answer(call, answers.valueOf(call));
  };
}
