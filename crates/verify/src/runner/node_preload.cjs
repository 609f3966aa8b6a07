// Runs first in each test file's process. `node --test` cannot exclude files, so the agent's end here.
const { settings, emit, fileOf } = require('./events.cjs');

// A process that a test starts inherits this file, and the variable that says so.
if (!process.env[settings.key]) {
  const main = process.env.NODE_TEST_CONTEXT && fileOf(process.argv[1]);
  if (main) {
    if (settings.uncounted.includes(main)) process.exit(0);
    process.env[settings.key] = '1';
    emit({ event: 'due', file: main, id: main });
    process.on('exit', () => emit({ event: 'done', id: main }));
  }
  const value = { test: () => require('node:test').test, isMain: (file) => !main || file === main };
  Object.defineProperty(globalThis, settings.key, { value });
}
