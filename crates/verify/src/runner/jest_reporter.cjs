// Writes jest's results as events.
const { emit, fileOf, test, error } = require('./events.cjs');

module.exports = class Reporter {
  constructor({ testNamePattern }) {
    this.filter = testNamePattern && new RegExp(testNamePattern, 'i');
  }

  onTestFileStart({ path }) {
    emit({ event: 'due', file: fileOf(path), id: fileOf(path) });
  }

  onTestFileResult({ path }, result) {
    const file = fileOf(path);
    for (const { message } of result.console ?? []) console.log(message);
    if (result.testExecError) error(file, result.failureMessage || result.testExecError.message);
    for (const each of result.testResults) {
      let status = ['passed', 'failed'].includes(each.status) ? each.status : 'skipped';
      if (status === 'passed' && each.failing) status = 'skipped';
      if (status === 'skipped' && this.filter && !this.filter.test(each.fullName)) continue;
      test(file, [...each.ancestorTitles, each.title], status, each.failureMessages.join('\n'));
    }
    emit({ event: 'done', id: file });
  }

  onRunComplete(_, { runExecError }) {
    if (runExecError) error('jest', runExecError.message);
    emit({ event: 'end' });
  }
};
