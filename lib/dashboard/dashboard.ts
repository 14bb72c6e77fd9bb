import { BadRequestException, ForbiddenException, HttpException, NotFoundException } from '@nestjs/common';
import { InvalidOptionsError } from '../jobs/validation.js';
import type { SolidQueue } from '../solid-queue.service.js';
import { describeError, log } from '../support/log.js';
import { type Request, type Response, senderOf } from './access.js';
import { createActions } from './actions.js';
import type { Endpoint } from './inputs.js';
import type { SolidQueueDashboardOptions } from './options.js';
import { CONTENT_SECURITY_POLICY, renderPage } from './page.js';
import { createViews } from './views.js';

type Endpoints = Record<string, Endpoint<never, object>>;

const HEADERS = Object.entries({
  'Content-Security-Policy': CONTENT_SECURITY_POLICY,
  'Cache-Control': 'no-store',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
});

/**
 * Answers requests that the guards have let through. There is one URL: `GET` gives the page, `GET ?view=` what a page
 * shows, and `POST ?action=` makes a change. Arguments are JSON in `&input=`, so no body parser or pipe has a say.
 */
export class Dashboard {
  private readonly views: Endpoints;
  private readonly actions: Endpoints;
  private readonly readOnly: boolean;

  constructor(solidQueue: SolidQueue, { readOnly = false, redact = false }: SolidQueueDashboardOptions) {
    this.views = createViews(solidQueue, redact);
    this.actions = createActions(solidQueue);
    this.readOnly = readOnly;
  }

  read(request: Request, response: Response): Promise<void> {
    return respond(request, response, (query) => {
      if (!query.has('view')) return renderPage(this.readOnly);
      // An app that allows CORS everywhere would otherwise let any site read jobs.
      if (senderOf(request) === 'foreign') throw new ForbiddenException('Other sites may not read the dashboard.');
      return call(this.views, 'view', query);
    });
  }

  change(request: Request, response: Response): Promise<void> {
    return respond(request, response, (query) => {
      if (this.readOnly) throw new ForbiddenException('This dashboard is read-only.');
      if (senderOf(request) === 'same-origin') return call(this.actions, 'action', query);
      throw new ForbiddenException(
        "A change must come from the dashboard's own page. Behind a proxy, use HTTPS or pass the Host header on.",
      );
    });
  }
}

function call(endpoints: Endpoints, kind: 'view' | 'action', query: URLSearchParams): Promise<object> {
  const name = query.get(kind) ?? '';
  if (!Object.hasOwn(endpoints, name))
    throw new NotFoundException(`There is no such ${kind}. There are: ${Object.keys(endpoints).join(', ')}.`);
  return endpoints[name]!(parseInput(query.get('input') ?? '{}') as never);
}

function parseInput(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BadRequestException('`input` is not valid JSON.');
  }
}

/** Sends finished text itself, which the app's serializers and interceptors cannot reshape. */
async function respond(
  request: Request,
  response: Response,
  answer: (query: URLSearchParams) => string | Promise<object>,
): Promise<void> {
  const send = (status: number, body: string | object): void => {
    const isPage = typeof body === 'string';
    response.status(status);
    for (const [name, value] of HEADERS) response.header(name, value);
    response.header('Content-Type', `${isPage ? 'text/html' : 'application/json'}; charset=utf-8`);
    response.send(isPage ? body : JSON.stringify(body));
  };
  try {
    if (request.params['*']) throw new NotFoundException('The dashboard has nothing below its own path.');
    send(200, await answer(new URLSearchParams(/\?.*/.exec(request.url)?.[0])));
  } catch (error) {
    if (error instanceof HttpException) return send(error.getStatus(), { message: error.message });
    if (error instanceof InvalidOptionsError) return send(400, { message: error.message });
    log.error('dashboard.failed', describeError(error));
    send(500, { message: describeError(error) });
  }
}
