import 'reflect-metadata';
import type { INestApplicationContext, ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import type { DataSourceOptions } from 'typeorm';
import type { Target } from './driver.js';

function dataSourceOptions({ kind, url }: Target): DataSourceOptions {
  if (kind === 'sqlite') return { type: 'better-sqlite3', database: url };
  return kind === 'mariadb' ? { type: 'mariadb', url } : { type: 'postgres', url };
}

/** Boots a Nest app with TypeORM's default settings. */
export function bootApp(target: Target, { imports = [], providers }: ModuleMetadata): Promise<INestApplicationContext> {
  return NestFactory.createApplicationContext(
    {
      module: class BenchModule {},
      imports: [TypeOrmModule.forRoot(dataSourceOptions(target)), ...imports],
      providers,
    },
    { logger: ['fatal', 'error'], abortOnError: false },
  );
}
