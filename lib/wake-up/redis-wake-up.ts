import type { ConnectionOptions } from 'node:tls';
import { ProbedWakeUp } from './probed-wake-up.js';
import { RedisNotifications } from './redis-notifications.js';
import type { Candidate } from './transport.js';

export interface RedisWakeUpOptions {
  /** `redis://` or, for TLS, `rediss://`, with any user and password in it. */
  url: string;
  /** For a private certificate authority or a client certificate. */
  tls?: ConnectionOptions;
  /** Replaces the installation's own in channel names. Processes hear each other only where it is the same. */
  namespace?: string;
}

/** @internal */
export function redisCandidate({ url, tls }: Partial<RedisWakeUpOptions>): Candidate {
  return () => {
    // Without a URL ioredis would try localhost, which may be somebody else's server.
    if (!url) {
      const missing = "wakeUpAdapter is 'redis' but there is no Redis URL. Set redisUrl (SOLID_QUEUE_REDIS_URL).";
      return { missing, requested: true };
    }
    const notifications = new RedisNotifications(url, tls);
    return {
      adapter: 'redis',
      title: 'Redis pub/sub',
      requested: true,
      notifications,
      cures: {
        unreachable: 'Check redisUrl, and that the server is up and lets this user publish and subscribe.',
        undelivered: 'Check that redisUrl leads to one server, through nothing that drops pub/sub.',
      },
      close: () => notifications.close(),
    };
  };
}

/** Signals by Redis pub/sub, on any database. Redis holds no job data. */
export class RedisWakeUp extends ProbedWakeUp {
  constructor(options: string | RedisWakeUpOptions) {
    const given = typeof options === 'string' ? { url: options } : options;
    // The value may hold a password, so the message does not repeat it.
    if (!/^rediss?:\/\/[^/?#]/.test(given?.url ?? '')) {
      throw new TypeError('RedisWakeUp needs a url that starts with redis:// or rediss:// and names a host.');
    }
    super(redisCandidate(given), given.namespace);
  }
}
