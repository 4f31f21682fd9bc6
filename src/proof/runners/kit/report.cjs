// Writes test events for the judge, and knows which tests it wants.
'use strict';

// Taken now, because tests replace such functions with mocks.
const { openSync, readFileSync, writeSync } = require('node:fs');
const { fileURLToPath } = require('node:url');
const { stringify } = JSON;
const { MINI_ORK_EVENTS = '', MINI_ORK_ROOT = '', MINI_ORK_SELECTION = '' } = process.env;

const MAX_DETAIL = 3000;
// Linux takes no longer argument.
const MAX_PATTERN_BYTES = 120_000;
const SEPARATOR = ' > ';
/** @type {Record<string, string[]> | null} */
const selection = JSON.parse(readFileSync(MINI_ORK_SELECTION, 'utf8'));
/** @type {number} */
let events;
/** @type {string} */
let runner;

function group(file = '') {
  const path = file.startsWith('file:') ? fileURLToPath(file) : file;
  return path.startsWith(`${MINI_ORK_ROOT}/`) ? path.slice(MINI_ORK_ROOT.length + 1) : path;
}

/**
 * @param {string} event
 * @param {string} [file]
 * @param {string[]} titles
 */
function emit(event, file, titles = [], detail = '') {
  const name = titles.join(SEPARATOR);
  const line = { runner, event, group: group(file), name, detail: detail.slice(0, MAX_DETAIL) };
  writeSync(events, `${stringify(line).replace(/\\ud[89a-f]\w\w/g, '?')}\n`);
}

// Leaves the environment, so that a runner started by a test reports nothing.
function withdraw() {
  delete process.env.MINI_ORK_EVENTS;
}

/** @param {string} name */
function claim(name) {
  withdraw();
  runner = name;
  events ??= openSync(MINI_ORK_EVENTS, 'a');
  emit('ready');
}

/** @param {string} text */
const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

// Matches the end of a selected test's name, or of a suite's around it. Null stands for all.
function titlePattern() {
  const names = Object.values(selection ?? {}).flat();
  if (!selection || names.includes('')) return null;
  const titles = new Set(names.flatMap((name) => name.split(SEPARATOR)));
  const pattern = `(${[...titles].map(escape).join('|')})$`;
  return Buffer.byteLength(pattern) > MAX_PATTERN_BYTES ? null : pattern;
}

module.exports = {
  claim,
  emit,
  escape,
  titlePattern,
  withdraw,
  /** @param {any} error */
  describe: (error) => String(error?.stack ?? error?.message ?? error ?? ''),
  files: Object.keys(selection ?? {}).map((file) => `${MINI_ORK_ROOT}/${file}`),
  /** @param {string} file */
  wantsFile: (file) => !selection || group(file) in selection,
  /** @type {(file: string | undefined, title: string) => boolean} */
  wants: (file, title) =>
    !selection ||
    (selection[group(file)] ?? []).some(
      (name) => name === '' || `${name}${SEPARATOR}`.startsWith(`${title}${SEPARATOR}`),
    ),
};
