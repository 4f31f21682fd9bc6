'use strict';

const { emit } = require('./report.cjs');

module.exports = class Reporter {
  /**
   * @param {unknown} _test
   * @param {any} result
   */
  onTestResult(_test, { testFilePath, testResults, testExecError, failureMessage }) {
    if (testExecError) emit('failed', testFilePath, [], failureMessage ?? '');
    for (const { status, ancestorTitles, title, failureMessages } of testResults) {
      const event = ['passed', 'failed'].includes(status) ? status : 'skipped';
      emit(event, testFilePath, [...ancestorTitles, title], failureMessages.join('\n'));
    }
  }
};
