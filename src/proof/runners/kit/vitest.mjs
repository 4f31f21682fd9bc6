import { createRequire } from 'node:module';

const { describe, emit } = createRequire(import.meta.url)('./report.cjs');
/** @type {Record<string, string>} */
const EVENTS = { pass: 'passed', fail: 'failed' };

/**
 * @param {string} file
 * @param {any} task
 * @param {string[]} titles
 */
function walk(file, task, titles) {
  const errors = (task.result?.errors ?? []).map(describe).join('\n');
  if (!task.tasks) emit(EVENTS[task.result?.state] ?? 'skipped', file, titles, errors);
  else if (errors) emit('failed', file, titles, errors);
  for (const child of task.tasks ?? []) walk(file, child, [...titles, child.name]);
}

export default class Reporter {
  /**
   * Called up to version 3.
   * @param {any[]} files
   */
  onFinished(files = []) {
    for (const file of files) walk(file.filepath, file, []);
  }

  /**
   * Called from version 3 on. A result that is reported twice counts once.
   * @param {any[]} modules
   */
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }
}
