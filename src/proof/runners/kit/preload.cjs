// Loaded into every Node.js process: attaches a reporter if the process is a test runner.
'use strict';

const fs = require('node:fs');
const Module = require('node:module');

const LINTER = /\/node_modules\/(eslint|prettier|xo|(semi)?standard|[jt]slint|jshint)\//;

const report = () => require('./report.cjs');
/** @type {(flag: string, value: string | null) => string[]} */
const named = (flag, value) => (value === null ? [] : [`${flag}=${value}`]);

/**
 * Drops the options that match, with a value that follows as its own argument.
 * @param {string[]} args
 * @param {RegExp} option
 */
function without(args, option, value = /^[^-]/) {
  /** @type {(arg: string, at: number) => boolean} */
  const isValue = (arg, at) =>
    option.test(args[at - 1] ?? '') && !args[at - 1].includes('=') && value.test(arg);
  return args.filter((arg, at) => !option.test(arg) && !isValue(arg, at));
}

/**
 * @param {string[]} before
 * @param {string[]} after
 */
function rewriteArguments(before, after) {
  const own = without(process.argv.slice(2), /^(--bail(=|$)|-b$)/, /^\d+$/);
  process.argv.splice(2, Infinity, ...before, ...own, ...after);
}

function jest() {
  const { claim, escape, files, titlePattern } = report();
  claim('jest');
  rewriteArguments(files.map(escape), [
    '--bail=0',
    '--reporters=default',
    `--reporters=${__dirname}/jest.cjs`,
    ...named('--testNamePattern', titlePattern()),
  ]);
}

function vitest() {
  const { claim, files, titlePattern } = report();
  claim('vitest');
  const reporters = ['--reporter=default', `--reporter=${__dirname}/vitest.mjs`];
  rewriteArguments(
    [],
    [
      // First, so that an option with an optional value does not take a file for it.
      '--bail=0',
      ...files,
      '--no-cache',
      ...reporters,
      ...named('--testNamePattern', titlePattern()),
    ],
  );
  // Vite does without its folder in node_modules if it may not write there, but only on EACCES.
  const { mkdir } = fs.promises;
  /** @type {any} */ (fs.promises).mkdir = (/** @type {string} */ path, options = {}) =>
    mkdir(path, options).catch((error) => {
      throw /node_modules\/\.vite/.test(path) ? Object.assign(error, { code: 'EACCES' }) : error;
    });
}

// Its workers would each report one file.
function mocha() {
  process.argv.push('--no-parallel');
  watchModules();
}

// Node.js has read its options by now, so a reporter can only be added by starting it again.
function nodeTest() {
  const reporter = `--test-reporter=${__dirname}/node-test.cjs`;
  if (process.execArgv.includes(reporter)) return;
  const args = [
    ...without(process.execArgv, /^--test-(reporter(-destination)?|rerun-failures)(=|$)/),
    ...[reporter, '--test-reporter=spec'].flatMap((option) => [
      option,
      '--test-reporter-destination=stdout',
    ]),
    ...named('--test-name-pattern', report().titlePattern()),
    ...process.argv.slice(1),
  ];
  const { status, signal } = require('node:child_process').spawnSync(process.execPath, args, {
    stdio: 'inherit',
  });
  process.exit(status ?? 128 + require('node:os').constants.signals[signal ?? 'SIGKILL']);
}

// One file's process under `node --test`, whose parent does the reporting.
function nodeTestFile() {
  report().withdraw();
  if (!report().wantsFile(process.argv[1])) process.exit(0);
}

// These runners are libraries too, so they are known by the module that they load.
function watchModules() {
  const prototype = /** @type {any} */ (Module.prototype);
  const { load } = prototype;
  prototype.load = function (/** @type {string} */ file) {
    load.call(this, file);
    if (!process.env.MINI_ORK_EVENTS) return;
    if (file.endsWith('/tape/lib/results.js')) require('./tape.cjs')(this.exports);
    if (/\/mocha\/lib\/runner\.c?js$/.test(file)) require('./mocha.cjs')(this.exports);
  };
}

function attach() {
  const script = fs.existsSync(process.argv[1] ?? '') ? fs.realpathSync(process.argv[1]) : '';
  if (process.env.NODE_TEST_CONTEXT) nodeTestFile();
  else if (process.execArgv.includes('--test')) nodeTest();
  else if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) jest();
  else if (script.endsWith('/vitest/vitest.mjs')) vitest();
  else if (/\/mocha\/bin\/_?mocha(\.js)?$/.test(script)) mocha();
  // A linter that runs before the tests must not stop a mutant from reaching them.
  else if (LINTER.test(script) && report().files.length > 0) process.exit(0);
  else watchModules();
}

if (process.env.MINI_ORK_EVENTS && require('node:worker_threads').isMainThread) attach();
