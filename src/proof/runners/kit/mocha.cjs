'use strict';

const { claim, describe, emit, titlePattern } = require('./report.cjs');

/** @param {any} suite */
function carryOn(suite) {
  suite.bail(false);
  suite.suites.forEach(carryOn);
}

/** @param {any} exported */
module.exports = function attach(exported) {
  const { prototype } = exported.Runner ?? exported;
  const { run } = prototype;
  /** @param {unknown[]} args */
  prototype.run = function (...args) {
    prototype.run = run;
    claim('mocha');
    carryOn(this.suite);
    const pattern = titlePattern();
    if (pattern) this.grep(new RegExp(pattern));
    /** @type {(signal: string, event: string) => void} */
    const on = (signal, event) =>
      this.on(signal, (/** @type {any} */ test, /** @type {unknown} */ error) =>
        emit(event, test.file, test.titlePath(), describe(error)),
      );
    on('test', 'started');
    on('pass', 'passed');
    on('fail', 'failed');
    on('retry', 'failed');
    on('pending', 'skipped');
    return run.apply(this, args);
  };
};
