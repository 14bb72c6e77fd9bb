import {
  applyDecorators,
  Controller,
  type DynamicModule,
  Get,
  Inject,
  Module,
  Post,
  Req,
  Res,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { SolidQueue } from '../solid-queue.service.js';
import { basicAuthGuard, type Request, type Response } from './access.js';
import { Dashboard } from './dashboard.js';
import { checkOptions, type SolidQueueDashboardOptions } from './options.js';

/** Fastify finds the path with a trailing slash only as an empty parameter. */
const ROUTES = ['', ':rest'];

@Module({})
export class SolidQueueDashboardModule {
  /** Serves the dashboard at `path`. Throws unless `guards` or `basicAuth` close it. */
  static register(options: SolidQueueDashboardOptions = {}): DynamicModule {
    checkOptions(options);
    return { module: SolidQueueDashboardModule, imports: options.imports, controllers: [controllerFor(options)] };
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

    @Get(ROUTES)
    @Marked
    read(@Req() request: Request, @Res() response: Response): Promise<void> {
      return this.dashboard.read(request, response);
    }

    @Post(ROUTES)
    @Marked
    change(@Req() request: Request, @Res() response: Response): Promise<void> {
      return this.dashboard.change(request, response);
    }
  }
  return SolidQueueDashboardController;
}
