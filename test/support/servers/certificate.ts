import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { binary } from './binaries.js';
import { handOver, run } from './server.js';

export async function makeCertificate(directory: string): Promise<{ certFile: string; keyFile: string; pem: string }> {
  const certFile = join(directory, 'server.crt');
  const keyFile = join(directory, 'server.key');
  await run(binary('openssl'), [
    ...['req', '-x509', '-nodes', '-days', '2', '-newkey', 'rsa:2048', '-subj', '/CN=localhost'],
    ...['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost', '-out', certFile, '-keyout', keyFile],
  ]);
  return { certFile, keyFile: handOver(keyFile), pem: await readFile(certFile, 'utf8') };
}
