// Forwards TCP to a port on loopback as if that were far away. Forked with: PORT ROUND_TRIP_MS
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

const [port = 0, roundTrip = 0] = process.argv.slice(2).map(Number);

/** Timers of one length fire in the order in which they were set, so the bytes keep theirs. */
function forward(from: Socket, to: Socket): void {
  const later = (deliver: () => unknown): unknown => setTimeout(deliver, roundTrip / 2);
  from.on('data', (bytes) => later(() => to.write(bytes)));
  from.on('end', () => later(() => to.end()));
  from.on('error', () => later(() => to.destroy()));
}

const options = { noDelay: true, allowHalfOpen: true };
const relay = createServer(options, (client) => {
  client.on('error', () => undefined);
  // TCP's own handshake takes a round trip too.
  setTimeout(() => {
    const server = connect({ ...options, host: '127.0.0.1', port });
    forward(client, server);
    forward(server, client);
  }, roundTrip);
});
relay.listen(0, '127.0.0.1', () => process.send?.((relay.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
