// Writes the results of `node --test` as events.
const { existsSync } = require('node:fs');
const { fileURLToPath } = require('node:url');
const { settings, emit, fileOf, test, error } = require('./events.cjs');

// How Node 18 and 20 report a test that a filter left out. Later versions leave it unreported.
const FILTERED = ['test name does not match pattern', "'only' option not set"];

const locate = (path) => fileOf(path.startsWith('file:') ? fileURLToPath(path) : path);

function describe(failure) {
  const cause = failure?.cause ?? failure;
  return cause?.stack ?? cause?.message ?? cause;
}

module.exports = async function* (events) {
  emit({ event: 'begin' });
  const titles = [];
  const complaints = new Map();
  for await (const { type, data } of events) {
    const file = data?.file ? locate(data.file) : '';
    if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === 'test:stdout' || type === 'test:stderr') {
      if (/^\w*Error\b/m.test(data.message)) complaints.set(file, data.message.match(/^\w*Error\b.*/m)[0]);
      yield data.message;
    } else if (type === 'test:pass' || type === 'test:fail') {
      const failure = data.details?.error;
      const isWholeFile = data.nesting === 0 && fileOf(data.name) === (file || fileOf(data.name)) && existsSync(data.name);
      if (isWholeFile) {
        const whole = fileOf(data.name);
        if (settings.uncounted.includes(whole) || failure?.failureType === 'subtestsFailed') continue;
        if (failure) error(whole, complaints.get(whole) ?? `ended with ${failure.signal ?? `exit code ${failure.exitCode}`}`);
        else emit({ event: 'silent', file: whole });
        continue;
      }
      if (FILTERED.includes(data.skip)) continue;
      const unrun = [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false);
      const status = unrun ? 'skipped' : failure ? 'failed' : 'passed';
      // A group counts only when it has a fault of its own, such as a hook that throws.
      if (data.details?.type === 'suite' && (status === 'passed' || failure?.failureType === 'subtestsFailed')) continue;
      test(file, [...titles.slice(0, data.nesting), data.name], status, describe(failure));
    }
  }
  emit({ event: 'end' });
};
