'use strict';

const { resolve } = require('node:path');
const { claim, describe, emit } = require('./report.cjs');

const MAX_ERROR_OUTPUT = 3000;
const LATE_ERROR = /^Error: .*asynchronous activity/;

/** @param {AsyncIterable<any>} source */
module.exports = async function* reporter(source) {
  claim('node:test');
  /** @type {string[]} */
  const titles = [];
  let errorOutput = '';
  for await (const { type, data } of source) {
    if (type === 'test:stderr') errorOutput = (errorOutput + data.message).slice(-MAX_ERROR_OUTPUT);
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type === 'test:diagnostic' && LATE_ERROR.test(data.message)) {
      emit('failed', data.file, [], data.message);
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const { error, type: kind } = data.details;
    if (kind === 'suite' && (!error || error.failureType === 'subtestsFailed')) continue;
    // Node.js also calls it a pass if the test failed as expected, or passed in an earlier run.
    const isExcused = data.expectFailure || data.details.passed_on_attempt !== undefined;
    const pass = isExcused ? 'skipped' : 'passed';
    const event = data.skip || data.todo ? 'skipped' : error ? 'failed' : pass;
    // A file that did not load, or that declares no test, is reported under its own name.
    if (resolve(data.name) === data.file) emit(event, data.file, [], errorOutput);
    else emit(event, data.file, titles.slice(0, data.nesting + 1), describe(error?.cause ?? error));
  }
  yield '';
};
