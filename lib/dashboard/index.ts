export { SolidQueueDashboardModule } from './dashboard.module.js';
export type { SolidQueueDashboardOptions } from './options.js';
export type { Redact, RedactContext } from './payloads.js';
