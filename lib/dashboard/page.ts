import { hash } from 'node:crypto';
import { SCRIPT, STYLES } from './assets.generated.js';

const ICON =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' height='24' rx='6' fill='%234f5bd5'/%3E%3Cpath d='M6 7.5h12M6 12h9M6 16.5h6' stroke='white' stroke-width='2.4' stroke-linecap='round'/%3E%3C/svg%3E";

const sourceOf = (text: string): string => `'sha256-${hash('sha256', text, 'base64')}'`;

/** Only the page's own script and styles run, and they can reach only their own server. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `script-src ${sourceOf(SCRIPT)}`,
  `style-src ${sourceOf(STYLES)}`,
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** It refers to no other URL, so it works at whatever path a prefix or a proxy gives it. */
export function renderPage(readOnly: boolean): string {
  return `<!doctype html>
<html lang="en"${readOnly ? ' data-read-only' : ''}>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>Solid Queue</title>
<link rel="icon" href="${ICON}">
<style>${STYLES}</style>
</head>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
<div id="app"></div>
<script type="module">${SCRIPT}</script>
</body>
</html>
`;
}
