import { expect } from '@jest/globals';
import { describeEachDatabase, needs, startChild } from '../support/index.js';
import type { Report } from './soak.js';

describeEachDatabase('a short soak', (kind) => {
  needs(kind, 'redis').test(
    'keeps every guarantee through each kind of fault',
    async () => {
      const args = `--database ${kind} --jobs 4000 --faults 9 --seconds 10 --patience 120 --seed 1`.split(' ');
      const child = await startChild('test/soak/main.ts', { args });
      await child.exited;
      if (!child.stdout) throw new Error(child.stderr);
      const report: Report = JSON.parse(child.stdout);

      expect(report).toEqual({ ...report, violations: [], ledger: undefined });
      expect(Object.keys(report.faults)).toHaveLength(kind === 'sqlite' ? 5 : 9);
      for (const checked of [report.rolledBack, report.effects, report.batches, report.ticks])
        expect(checked).toBeGreaterThan(0);
    },
    300_000,
  );
});
