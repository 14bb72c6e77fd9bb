/** Asks Jest's main process for something that the whole run shares; see jest/shared-resources.ts. */
export async function shared(name: string): Promise<string> {
  const response = await fetch(`${process.env.TEST_SHARED_URL}/${name}`, { headers: { connection: 'close' } });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as string;
}
