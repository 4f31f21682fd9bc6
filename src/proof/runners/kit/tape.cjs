'use strict';

const { inspect } = require('node:util');
const { claim, describe, emit, wants } = require('./report.cjs');

// The file that declares a test is the nearest caller outside the libraries.
function callingFile() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 30 });
  const files = new Error().stack.map((frame) => frame.getFileName() ?? 'node:');
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return files.find((file) => !/^node:|\/node_modules\//.test(file) && !file.startsWith(__dirname));
}

// By itself, tape ends the whole run at the first exception.
function carryOn(test) {
  const body = test._cb;
  if (!body) return;
  test._cb = function (...args) {
    try {
      return body.apply(this, args);
    } catch (error) {
      test.fail(describe(error));
      return test.calledEnd ? undefined : test.end();
    }
  };
}

function watch(test, file, titles) {
  carryOn(test);
  test.once('prerun', () => emit('started', file, titles));
  test.once('end', () =>
    emit(test._skip || test._todo || !test._cb ? 'skipped' : 'passed', file, titles),
  );
  test.on('test', (child) => watch(child, file, [...titles, child.name]));
  test.on('result', (result) => {
    if (typeof result === 'string' || result.ok || result.todo || result.skip) return;
    const values =
      'expected' in result
        ? `expected ${inspect(result.expected)}, got ${inspect(result.actual)}`
        : '';
    emit('failed', file, titles, [result.name, values, result.at].filter(Boolean).join('\n'));
  });
}

module.exports = function attach({ prototype }) {
  claim('tape');
  const { push } = prototype;
  prototype.push = function (test) {
    const file = callingFile();
    if (wants(file, test.name)) watch(test, file, [test.name]);
    else test._skip = true;
    return push.call(this, test);
  };
};
