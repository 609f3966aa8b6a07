// Chooses the files that jest runs: all that it found, less the agent's own, in a fixed order.
const { settings, emit, fileOf } = require('./events.cjs');

module.exports = class Sequencer {
  sort(tests) {
    emit({ event: 'begin' });
    const counted = tests.filter((test) => !settings.uncounted.includes(fileOf(test.path)));
    return counted.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  cacheResults() {}
};
