import 'reflect-metadata';
import type { INestApplicationContext, ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { DataSourceOptions } from 'typeorm';
import type { Target } from './driver.js';

export function dataSourceOptions({ kind, url }: Target): DataSourceOptions {
  if (kind === 'sqlite') {
    // The package's own copy is compiled for whichever Node installed it; this one loads in any.
    const driver: unknown = createRequire(join(process.env.BENCH_ROOT!, 'bench', 'package.json'))('better-sqlite3');
    return { type: 'better-sqlite3', database: url, driver };
  }
  return kind === 'mariadb' ? { type: 'mariadb', url } : { type: 'postgres', url };
}

/** Boots a Nest app with TypeORM's default settings. */
export function bootApp(target: Target, { imports = [], providers }: ModuleMetadata): Promise<INestApplicationContext> {
  return NestFactory.createApplicationContext(
    {
      module: class BenchModule {},
      imports: [TypeOrmModule.forRoot({ ...dataSourceOptions(target), retryAttempts: 0 }), ...imports],
      providers,
    },
    { logger: ['fatal', 'error'], abortOnError: false },
  );
}
