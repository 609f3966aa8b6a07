// Writes vitest's results as events. It also adjusts the config, once every source of it is merged.
import { createRequire } from 'node:module';
import { relative, resolve } from 'node:path';

const { settings, emit, fileOf, test, error } = createRequire(import.meta.url)('../events.cjs');

const STATUS = { pass: 'passed', fail: 'failed', run: 'missing', queued: 'missing' };
const describe = (errors) => (errors ?? []).map((e) => e.stack || e.message || e).join('\n');
const literal = (path) => path.replace(/[\\*?[\]{}()!+@|]/g, '\\$&');

export default class Reporter {
  onInit(vitest) {
    emit({ event: 'begin' });
    this.filter = vitest.config.testNamePattern;
    for (const config of new Set([vitest.config, ...vitest.projects.map((project) => project.config)])) {
      config.bail = 0;
      const filter = config.testNamePattern;
      if (filter) {
        this.filter ??= filter;
        config.testNamePattern = new RegExp(`${settings.canary}|${filter.source}`, filter.flags);
      }
      const from = config.dir || config.root;
      const uncounted = settings.uncounted.map((path) => relative(from, resolve(settings.root, path)));
      config.exclude = [...config.exclude, ...uncounted.map(literal)];
    }
    if (vitest.configOverride?.testNamePattern) {
      vitest.configOverride.testNamePattern = vitest.config.testNamePattern;
    }
  }

  onTestModuleQueued({ moduleId }) {
    emit({ event: 'due', file: fileOf(moduleId), id: fileOf(moduleId) });
  }

  onTestModuleEnd({ moduleId }) {
    emit({ event: 'done', id: fileOf(moduleId) });
  }

  onUserConsoleLog({ content }) {
    process.stdout.write(content);
  }

  // vitest 3 calls both of these, earlier ones only the second, later ones only the first.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  onFinished(files = [], errors = []) {
    if (this.finished) return;
    this.finished = true;
    for (const task of files) {
      const file = fileOf(task.filepath);
      this.suite(file, task, []);
      emit({ event: 'done', id: file });
    }
    for (const unhandled of errors) error('unhandled error', describe([unhandled]));
    emit({ event: 'end' });
  }

  suite(file, suite, titles) {
    if (suite.result?.errors?.length) error([file, ...titles].join(' > '), describe(suite.result.errors));
    for (const task of suite.tasks) {
      const path = [...titles, task.name];
      if (task.tasks) {
        this.suite(file, task, path);
        continue;
      }
      let status = STATUS[task.result?.state ?? task.mode] ?? 'skipped';
      if (status === 'passed' && task.fails) status = 'skipped';
      const filtered = status === 'skipped' && this.filter && !this.matches(path);
      if (!filtered) test(file, path, status, describe(task.result?.errors));
    }
  }

  matches(titles) {
    return [' ', ' > '].some((between) => titles.join(between).match(this.filter));
  }
}
