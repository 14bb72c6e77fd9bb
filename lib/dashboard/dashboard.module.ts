import {
  applyDecorators,
  Controller,
  type DynamicModule,
  Get,
  Inject,
  Module,
  type NestModule,
  Post,
  Req,
  Res,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { SolidQueue } from '../solid-queue.service.js';
import { basicAuthGuard, type Request, type Response } from './access.js';
import { Dashboard } from './dashboard.js';
import { checkOptions, type SolidQueueDashboardOptions } from './options.js';

const CONTROLLER = Symbol('SolidQueueDashboardController');

@Module({})
export class SolidQueueDashboardModule implements NestModule {
  /** Serves the dashboard at `path`. Throws unless `guards` or `basicAuth` close it. */
  static register(options: SolidQueueDashboardOptions = {}): DynamicModule {
    checkOptions(options);
    const controller = controllerFor(options);
    return {
      module: SolidQueueDashboardModule,
      imports: options.imports,
      controllers: [controller],
      providers: [{ provide: CONTROLLER, useValue: controller }],
    };
  }

  /** @internal */
  constructor(
    @Inject(CONTROLLER) private readonly controller: Type,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
  ) {}

  /** Nest calls this once the platform is known, just before it reads the routes. */
  configure(): void {
    // Express ignores a trailing slash. Fastify matches one only to a wildcard, in a form that Express refuses.
    const paths = this.host.httpAdapter.getType() === 'fastify' ? ['', '*'] : [''];
    const prototype = this.controller.prototype as object;
    for (const [name, Route] of Object.entries({ read: Get, change: Post }))
      Route(paths)(prototype, name, Object.getOwnPropertyDescriptor(prototype, name)!);
  }
}

/** A class for each registration, since a controller's path and guards are metadata on its class. */
function controllerFor(options: SolidQueueDashboardOptions): Type {
  const { path = 'solid-queue', guards = [], basicAuth, decorators = [] } = options;
  // Guards look for their metadata on the handler, on the class or on both.
  const Marked = applyDecorators(...decorators);

  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...(basicAuth ? [basicAuthGuard(basicAuth)] : []), ...guards)
  @Marked
  class SolidQueueDashboardController {
    private readonly dashboard: Dashboard;

    constructor(@Inject(SolidQueue) solidQueue: SolidQueue) {
      this.dashboard = new Dashboard(solidQueue, options);
    }

    @Marked
    read(@Req() request: Request, @Res() response: Response): Promise<void> {
      return this.dashboard.read(request, response);
    }

    @Marked
    change(@Req() request: Request, @Res() response: Response): Promise<void> {
      return this.dashboard.change(request, response);
    }
  }
  return SolidQueueDashboardController;
}
