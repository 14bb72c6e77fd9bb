import { DataSource } from 'typeorm';
import { job, Store } from './store.js';

// Adds and runs jobs without a pause until it is told to stop, then reports the ones that it ran.
const dataSource = await new DataSource(JSON.parse(process.argv[2])).initialize();
const store = await new Store(dataSource).register();
const ran: number[] = [];
let stopping = false;
process.once('message', () => (stopping = true));

async function work() {
  while (!stopping) {
    await store.add(...Array.from({ length: 20 }, () => job()));
    const { jobs } = await store.claim(20);
    await store.settle(jobs);
    if (ran.push(...jobs.map(({ id }) => id)) === jobs.length) process.send('working');
  }
}

await Promise.all([work(), work(), work()]);
process.send({ type: 'ran', ran });
