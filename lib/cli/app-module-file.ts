import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Type } from '@nestjs/common';
import { MODULE_METADATA } from '@nestjs/common/constants.js';
import { describeFailure, UsageError } from './output.js';

const isModule = (value: unknown): value is Type =>
  typeof value === 'function' && Reflect.hasMetadata(MODULE_METADATA.IMPORTS, value);

/** Imports a file, ESM or CommonJS, and gives the export that is named, or else `AppModule`, or else its only module. */
export async function importAppModule(file: string, name: string | undefined): Promise<Type> {
  if (!existsSync(file))
    throw new UsageError(`There is no file ${resolve(file)}. Build the app, and name the compiled file.`);
  const namespace = (await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    const hint = /\.[cm]?ts$/.test(file) ? ' Name the compiled file, or give Node a TypeScript loader.' : '';
    throw new Error(`Cannot load ${file}: ${describeFailure(error)}.${hint}`, { cause: error });
  })) as { default?: object };

  const modules = new Map(
    Object.entries({ ...namespace, ...namespace.default }).filter((entry): entry is [string, Type] =>
      isModule(entry[1]),
    ),
  );
  const only = new Set(modules.values()).size === 1 ? [...modules.values()][0] : undefined;
  const chosen = name === undefined ? (modules.get('AppModule') ?? only) : modules.get(name);
  if (chosen) return chosen;
  throw new UsageError(
    modules.size === 0
      ? `${file} exports no Nest module that imports SolidQueueModule.`
      : `${file} exports the modules ${[...modules.keys()].join(', ')}. Choose one with --export.`,
  );
}
