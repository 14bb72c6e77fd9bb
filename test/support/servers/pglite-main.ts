import { PgliteServer } from '../../../sample-app/database/pglite-server.js';

await new PgliteServer().start(Number(process.argv[2]));
console.log('Listening');
