import { join, relative } from 'node:path';
import ts from 'typescript';

/** As strict as a user's project may be. */
export const strict: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2023,
  lib: ['lib.es2023.d.ts'],
  module: ts.ModuleKind.NodeNext,
  moduleDetection: ts.ModuleDetectionKind.Force,
  types: ['node'],
  strict: true,
  isolatedModules: true,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
  noEmit: true,
};

const report = (diagnostic: ts.Diagnostic): string => {
  const { file, start = 0, messageText } = diagnostic;
  const place = file && `${relative('.', file.fileName)}:${file.getLineAndCharacterOfPosition(start).line + 1}: `;
  return (place ?? '') + ts.flattenDiagnosticMessageText(messageText, '\n');
};

/** The errors in some of a program's files. Checking only these is much quicker than running `tsc`. */
export function errorsIn(program: ts.Program, files: readonly ts.SourceFile[]): string[] {
  return [
    ...program.getOptionsDiagnostics(),
    ...files.flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]),
  ].map(report);
}

/** Compiles modules, given as text by absolute path, in one program where the package's name means lib/. */
export function compileAgainstSource(modules: Map<string, string>): (path: string) => string[] {
  const lib = join(process.cwd(), 'lib');
  const paths = { 'nestjs-solid-queue': [`${lib}/index.ts`], 'nestjs-solid-queue/*': [`${lib}/*/index.ts`] };
  const options = { ...strict, paths };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => modules.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...modules.keys()], options, host);
  return (path) => errorsIn(program, [program.getSourceFile(path)!]);
}
