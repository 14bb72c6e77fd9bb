import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** One client's connection through the proxy. */
export class Link {
  /** The last 64 KB that the client sent, as Latin-1, to tell connections apart. */
  sent = '';
  silent = false;
  awaitingReply = false;
  onReply?: () => void;
  /** What arrived during a silence. */
  readonly held: (() => void)[] = [];

  constructor(
    readonly client: Socket,
    readonly server: Socket,
  ) {}

  cut(): void {
    this.client.destroy();
    this.server.destroy();
  }
}

/** Forwards a loopback port to the server at a URL, and misbehaves on request. */
export class TcpProxy {
  /** The target's URL, with the proxy's port. */
  url = '';
  port = 0;
  /** Requests that followed a reply, or opened a connection. Assign 0 to count afresh. */
  roundTrips = 0;
  /** Milliseconds added to each round trip. */
  delay = 0;
  readonly links = new Set<Link>();
  private silent = false;
  private refusing = false;
  private trap?: { request: RegExp; spring: (link: Link) => void };
  private readonly listener = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.accept(client));

  private constructor(private readonly targetPort: number) {}

  static async start(targetUrl: string): Promise<TcpProxy> {
    const url = new URL(targetUrl);
    const proxy = new TcpProxy(Number(url.port));
    await once(proxy.listener.listen(0, '127.0.0.1'), 'listening');
    proxy.port = (proxy.listener.address() as AddressInfo).port;
    url.port = String(proxy.port);
    proxy.url = url.href;
    return proxy;
  }

  /** Forwards nothing and closes nothing: on every connection, new ones too, or on those that have sent `matching`. */
  silence(matching?: RegExp): void {
    this.silent ||= !matching;
    for (const link of this.select(matching)) link.silent = true;
  }

  /** Closes the open connections, or those that have sent `matching`. New ones still get through. */
  cut(matching?: RegExp): void {
    for (const link of this.select(matching)) link.cut();
  }

  /** Closes every connection, new ones too, until `heal()`. */
  refuse(): void {
    this.refusing = true;
    this.cut();
  }

  /** Ends a silence or a refusal. What was held back arrives late, as it would over TCP. */
  heal(): void {
    this.silent = this.refusing = false;
    for (const link of this.links) {
      link.silent = false;
      for (const deliver of link.held.splice(0)) deliver();
    }
  }

  /** Lets the next matching request reach the server, and resolves once its reply has been withheld. */
  dropReplyTo(request: RegExp, then: 'cut' | 'silence' = 'cut'): Promise<void> {
    return new Promise((resolve) => {
      const spring = (link: Link): void => {
        link.silent = true;
        if (then === 'cut') link.cut();
        resolve();
      };
      this.trap = { request, spring };
    });
  }

  async dispose(): Promise<void> {
    this.refuse();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private select(matching?: RegExp): Link[] {
    return [...this.links].filter((link) => !matching || matching.test(link.sent));
  }

  private accept(client: Socket): void {
    if (this.refusing) return void client.destroy();
    const server = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true, allowHalfOpen: true });
    const link = new Link(client, server);
    link.silent = this.silent;
    this.links.add(link);
    for (const socket of [client, server]) {
      socket.once('close', () => client.destroyed && server.destroyed && this.links.delete(link));
    }

    client.on('data', (chunk: Buffer) => this.noteRequest(link, chunk.toString('latin1')));
    server.on('data', () => {
      link.awaitingReply = false;
      link.onReply?.();
      link.onReply = undefined;
    });
    this.forward(link, client, server);
    this.forward(link, server, client);
  }

  private noteRequest(link: Link, text: string): void {
    link.sent = (link.sent + text).slice(-65_536);
    if (!link.awaitingReply) this.roundTrips++;
    link.awaitingReply = true;
    if (this.trap?.request.test(text)) {
      const { spring } = this.trap;
      link.onReply = () => spring(link);
      this.trap = undefined;
    }
  }

  private forward(link: Link, from: Socket, to: Socket): void {
    let inOrder: Promise<unknown> = Promise.resolve();
    const pass = (deliver: () => void): void => {
      const travelled = this.delay ? sleep(this.delay / 2) : undefined;
      inOrder = inOrder.then(() => travelled).then(() => (link.silent ? link.held.push(deliver) : deliver()));
    };
    from.on('data', (chunk) => pass(() => to.write(chunk)));
    from.on('end', () => pass(() => to.end()));
    from.on('error', () => pass(() => to.destroy()));
  }
}
