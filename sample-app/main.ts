import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

const app = await NestFactory.create(AppModule, { logger: ['log', 'warn', 'error', 'fatal'] });
app.enableShutdownHooks();
await app.listen(process.env.PORT ?? 3000, '127.0.0.1');

const url = await app.getUrl();
console.log(`
Listening on ${url}. Try:

  curl ${url}/orders -H 'content-type: application/json' -d '{"email":"ada@example.com","item":"teapot","quantity":2}'
  curl ${url}/orders/1
  curl ${url}/health

The dashboard is at ${url}/jobs/ (user "admin", password "sample" unless DASHBOARD_PASSWORD is set).
`);
