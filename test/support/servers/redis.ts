import { binary } from './binaries.js';
import { makeCertificate } from './certificate.js';
import { freePort, loopbackUrl, Server, serverDirectory, type ServerOptions } from './server.js';

export async function launchRedis({ password, tls, fsync, settings }: ServerOptions = {}): Promise<Server> {
  const directory = serverDirectory('redis');
  const port = await freePort();
  const certificate = tls ? await makeCertificate(directory) : undefined;
  const all = {
    bind: '127.0.0.1',
    port,
    save: '',
    ...(password && { requirepass: password }),
    ...(fsync && { appendonly: 'yes', appendfsync: 'always' }),
    ...(certificate && {
      port: 0,
      'tls-port': port,
      'tls-cert-file': certificate.certFile,
      'tls-key-file': certificate.keyFile,
      'tls-auth-clients': 'no',
    }),
    ...settings,
  };
  return new Server({
    command: binary('redis'),
    args: Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]),
    directory,
    url: loopbackUrl(tls ? 'rediss' : 'redis', '', password, port),
    ca: certificate?.pem,
    ready: /ready to accept connections/i,
  }).start();
}
