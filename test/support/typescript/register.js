// Runs TypeScript outside Jest: node --import ./test/support/typescript/register.js script.ts
import { register } from 'node:module';

register('./hooks.js', import.meta.url);
