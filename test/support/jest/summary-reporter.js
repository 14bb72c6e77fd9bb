const apt = (name) => `sudo apt-get install ${name}`;
const cures = {
  postgres: apt('postgresql'),
  pgbouncer: apt('pgbouncer'),
  redis: apt('redis-server'),
  mysql: apt('mariadb-server'),
  chromium: apt('chromium'),
  openssl: apt('openssl'),
  sqlite: 'npm install --no-save --save-dev better-sqlite3@12',
  registry: 'connect to the npm registry',
  micromamba: 'install micromamba, or set TEST_NODE_BIN to the directory of the other Node (20 or 24)',
};

/** Ends the output with what was skipped, how to run it, and the totals. Under CI a skip fails the run. */
export default class SummaryReporter {
  #error;

  constructor(config) {
    this.namePattern = new RegExp(config.testNamePattern ?? '', 'i');
  }

  onRunComplete(_contexts, results) {
    const skipped = results.testResults
      .flatMap((file) => file.testResults)
      .filter(({ status }) => status !== 'passed' && status !== 'failed')
      .map(({ fullName }) => fullName)
      .filter((name) => this.namePattern.test(name) && !name.includes('[not in TEST_DATABASES]'));

    const lines = Object.entries(cures).flatMap(([need, cure]) => {
      const count = skipped.filter((name) => name.includes(`[needs ${need}]`)).length;
      return count ? [`Skipped ${count} tests that need ${need}. To run them: ${cure}`] : [];
    });
    lines.push(...skipped.filter((name) => !name.includes('[needs ')).map((name) => `Skipped: ${name}`));

    let failed = results.numFailedTests + results.numRuntimeErrorTestSuites;
    if (process.env.CI === 'true' && skipped.length) {
      this.#error = new Error('Under CI=true a skipped test is a failure.');
      lines.push(this.#error.message);
      failed += skipped.splice(0).length;
    }
    lines.push(
      `${results.numPassedTests} passed, ${failed} failed${skipped.length ? `, ${skipped.length} skipped` : ''}`,
    );
    // Jest prints its own summary after every other reporter's.
    process.once('exit', () => process.stdout.write(`\n${lines.join('\n')}\n`));
  }

  getLastError() {
    return this.#error;
  }
}
