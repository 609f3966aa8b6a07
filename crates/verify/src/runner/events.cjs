// What the reporters share: their settings, and a report with one JSON object a line.
const { appendFileSync } = require('node:fs');
const { relative, resolve } = require('node:path');
const settings = require('./settings.json');

const { stringify } = JSON;
const COLOURS = /\x1b\[[0-9;]*m/g;

// A lone surrogate would make the line unreadable, and so lose its result.
const wellFormed = (_, value) => (typeof value === 'string' ? Buffer.from(value).toString() : value);
const emit = (event) => appendFileSync(settings.report, stringify(event, wellFormed) + '\n');
const fileOf = (path) => relative(settings.root, resolve(settings.root, path));
const plain = (message) => String(message ?? '').replace(COLOURS, '');

function test(file, titles, status, message) {
  const id = `${file}::${titles.join(' > ')}`;
  emit({ event: 'test', file, id, status, message: plain(message).slice(0, 2000) });
  if (status === 'failed' && !id.includes(settings.canary)) console.log(`FAIL ${id}\n${plain(message)}\n`);
}

function error(where, message) {
  const lines = plain(message).split('\n').map((line) => line.trim());
  const cause = lines.find((line) => line && !line.startsWith('●')) ?? 'failed';
  emit({ event: 'error', message: `${where}: ${cause}` });
  console.log(`ERROR ${where}\n${plain(message)}\n`);
}

module.exports = { settings, emit, fileOf, test, error };
