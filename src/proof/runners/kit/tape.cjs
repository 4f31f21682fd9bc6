'use strict';

const { inspect } = require('node:util');
const { claim, describe, emit, wants } = require('./report.cjs');

// The file that declares a test is the nearest caller outside the libraries.
function callingFile() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = 30;
  Error.prepareStackTrace = (_, frames) =>
    frames.map((frame) => frame.getFileName() ?? 'node:').join('\n');
  const files = String(new Error().stack).split('\n');
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return files.find((file) => !/^node:|\/node_modules\//.test(file) && !file.startsWith(__dirname));
}

/**
 * By itself, tape ends the whole run at the first exception.
 * @param {any} test
 */
function carryOn(test) {
  const body = test._cb;
  if (!body) return;
  /** @param {unknown[]} args */
  test._cb = function (...args) {
    try {
      return body.apply(this, args);
    } catch (error) {
      test.fail(describe(error));
      return test.calledEnd ? undefined : test.end();
    }
  };
}

/**
 * @param {any} test
 * @param {string | undefined} file
 * @param {string[]} titles
 */
function watch(test, file, titles) {
  carryOn(test);
  test.once('prerun', () => emit('started', file, titles));
  test.once('end', () =>
    emit(test._skip || test._todo || !test._cb ? 'skipped' : 'passed', file, titles),
  );
  test.on('test', (/** @type {any} */ child) => watch(child, file, [...titles, child.name]));
  test.on('result', (/** @type {any} */ result) => {
    if (typeof result === 'string' || result.ok || result.todo || result.skip) return;
    const values =
      'expected' in result
        ? `expected ${inspect(result.expected)}, got ${inspect(result.actual)}`
        : '';
    emit('failed', file, titles, [result.name, values, result.at].filter(Boolean).join('\n'));
  });
}

/** @param {any} results */
module.exports = function attach({ prototype }) {
  claim('tape');
  const { push } = prototype;
  /** @param {any} test */
  prototype.push = function (test) {
    const file = callingFile();
    if (wants(file, test.name)) watch(test, file, [test.name]);
    else test._skip = true;
    return push.call(this, test);
  };
};
