'use strict';

const { claim, describe, emit, titlePattern } = require('./report.cjs');

function carryOn(suite) {
  suite.bail(false);
  suite.suites.forEach(carryOn);
}

module.exports = function attach(exported) {
  const { prototype } = exported.Runner ?? exported;
  const { run } = prototype;
  prototype.run = function (...args) {
    prototype.run = run;
    claim('mocha');
    carryOn(this.suite);
    if (titlePattern()) this.grep(new RegExp(titlePattern()));
    const on = (signal, event) =>
      this.on(signal, (test, error) => emit(event, test.file, test.titlePath(), describe(error)));
    on('test', 'started');
    on('pass', 'passed');
    on('fail', 'failed');
    on('pending', 'skipped');
    return run.apply(this, args);
  };
};
