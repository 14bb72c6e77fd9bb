import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

if (!process.env.DATABASE_URL) {
  console.error('A separate worker needs a PostgreSQL server to share with the web process. Set DATABASE_URL.');
  process.exit(1);
}

// The same module as the web process, with no HTTP server.
const app = await NestFactory.createApplicationContext(AppModule, { logger: ['log', 'warn', 'error', 'fatal'] });
app.enableShutdownHooks();
console.log('Working. Start the web process with SOLID_QUEUE_WORKERS=false, and its jobs will run here.');
