'use strict';

const { emit } = require('./report.cjs');

module.exports = class Reporter {
  /**
   * @param {unknown} _test
   * @param {any} result
   */
  onTestResult(_test, { testFilePath, testResults, testExecError, failureMessage }) {
    if (testExecError) emit('failed', testFilePath, [], failureMessage ?? '');
    for (const test of testResults) {
      const titles = [...test.ancestorTitles, test.title];
      // A test that is expected to fail says nothing good by doing so, and a retry hides a flake.
      const hasFailed = test.status === 'failed' || test.invocations > 1;
      const event = test.status === 'passed' && !test.failing ? 'passed' : 'skipped';
      emit(hasFailed ? 'failed' : event, testFilePath, titles, test.failureMessages.join('\n'));
    }
  }
};
