import { createRequire } from 'node:module';

const { describe, emit } = createRequire(import.meta.url)('./report.cjs');

/**
 * A test that is expected to fail says nothing good by doing so, and a retry hides a flake.
 * @param {any} test
 */
function event({ result, fails }) {
  if (result?.state === 'fail' || result?.retryCount) return 'failed';
  return result?.state === 'pass' && !fails ? 'passed' : 'skipped';
}

/**
 * @param {string} file
 * @param {any} task
 * @param {string[]} titles
 */
function walk(file, task, titles) {
  const errors = (task.result?.errors ?? []).map(describe).join('\n');
  if (!task.tasks) emit(event(task), file, titles, errors);
  else if (errors) emit('failed', file, titles, errors);
  for (const child of task.tasks ?? []) walk(file, child, [...titles, child.name]);
}

export default class Reporter {
  /**
   * Called up to version 3.
   * @param {any[]} files
   * @param {any[]} errors Those that were thrown outside any test.
   */
  onFinished(files = [], errors = []) {
    for (const error of errors) emit('failed', error?.VITEST_TEST_PATH, [], describe(error));
    for (const file of files) walk(file.filepath, file, []);
  }

  /**
   * Called from version 3 on. A result that is reported twice counts once.
   * @param {any[]} modules
   * @param {any[]} errors
   */
  onTestRunEnd(modules, errors) {
    const files = modules.map((module) => module.task);
    this.onFinished(files, errors);
  }
}
