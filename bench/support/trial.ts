import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { TcpProxy } from '../../test/support/servers/index.js';
import type { Contender } from '../contenders/contenders.js';
import type { Setup, Target } from '../contenders/driver.js';
import { Child } from '../process/child.js';
import { hottestFunctions } from '../report/profile.js';
import type { Servers } from './servers.js';

/** One measurement's databases, processes and proxies, which end with it. */
export class Trial {
  private readonly cleanUps: (() => unknown)[] = [];
  private static profiles = 0;

  constructor(
    readonly servers: Servers,
    private readonly scenario: string,
    private readonly profileDirectory: string | undefined,
  ) {}

  async database({ database }: Contender): Promise<Target> {
    const { target, drop } = await this.servers.createDatabase(database);
    this.defer(drop);
    return target;
  }

  async proxy(target: Target): Promise<{ proxy: TcpProxy; proxied: Target }> {
    const proxy = await TcpProxy.start(target.url);
    this.defer(() => proxy.dispose());
    return { proxy, proxied: { ...target, url: proxy.url } };
  }

  /** A new process with the contender open in it. */
  async open(contender: Contender, target: Target, setup: Setup, nodeFlags?: string[]): Promise<Child> {
    const child = this.spawn(contender, nodeFlags);
    await child.call('open', target, setup);
    return child;
  }

  spawn({ id, driver, peer }: Contender, nodeFlags?: string[]): Child {
    const directory = this.profileDirectory;
    if (peer || !directory) {
      const child = new Child(driver, nodeFlags);
      this.defer(() => child.kill());
      return child;
    }
    const name = `${this.scenario}-${id}-${++Trial.profiles}.cpuprofile`;
    const child = new Child(driver, ['--cpu-prof', `--cpu-prof-dir=${directory}`, `--cpu-prof-name=${name}`]);
    this.defer(async () => {
      await child.end();
      if (existsSync(join(directory, name))) console.error(hottestFunctions(join(directory, name)));
    });
    return child;
  }

  /** Runs when the trial ends, before whatever was deferred earlier. */
  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async end(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }
}
