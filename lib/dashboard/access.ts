import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { type CanActivate, type ExecutionContext, UnauthorizedException } from '@nestjs/common';
import type { Credentials } from './options.js';

/** What Express's and Fastify's requests have in common. */
export interface Request {
  url: string;
  /** From the proxy's headers, if the app trusts its proxy. */
  host?: string;
  headers: IncomingHttpHeaders;
  params: { '*'?: string };
}

/** What their responses have in common. */
export interface Response {
  status(code: number): unknown;
  header(name: string, value: string): unknown;
  send(body: string): unknown;
}

/** Digests are of one length, so comparing them takes the same time for any guess. */
const digest = (text: string | Buffer): Buffer => hash('sha256', text, 'buffer');

export function basicAuthGuard({ username, password }: Credentials): CanActivate {
  const expected = digest(`${username}:${password}`);
  return {
    canActivate(context: ExecutionContext): boolean {
      const http = context.switchToHttp();
      const given = /^Basic +(\S+)$/i.exec(http.getRequest<Request>().headers.authorization ?? '')?.[1] ?? '';
      if (timingSafeEqual(digest(Buffer.from(given, 'base64')), expected)) return true;
      http.getResponse<Response>().header('WWW-Authenticate', 'Basic realm="Solid Queue", charset="UTF-8"');
      throw new UnauthorizedException();
    },
  };
}

/** Whose page made the request, by the headers that no page can forge. */
export function senderOf({ headers, host }: Request): 'same-origin' | 'foreign' | 'unknown' {
  const { 'sec-fetch-site': site, origin } = headers;
  if (site === 'same-origin') return site;
  if (site !== undefined) return site === 'none' ? 'unknown' : 'foreign';
  // Over plain HTTP, browsers send only Origin.
  if (origin === undefined) return 'unknown';
  return URL.canParse(origin) && new URL(origin).host === host?.toLowerCase() ? 'same-origin' : 'foreign';
}
