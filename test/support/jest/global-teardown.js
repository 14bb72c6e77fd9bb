export default function globalTeardown() {
  return globalThis.releaseSharedResources();
}
