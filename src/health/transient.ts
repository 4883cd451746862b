/** Timeouts, throttling and outages, in the words of Go, gRPC, HTTP, registries, cloud APIs and the kubelet. */
const TRANSIENT = new RegExp(
  [
    'timeout|timed out|deadline ?exceeded|context canceled|connection reset|\\bEOF\\b|stream error|GOAWAY',
    'too ?many ?requests|rate ?(limit|exceeded)|throttl|QPS exceeded|RequestLimitExceeded|try again',
    'unavailable|bad gateway|internal server error|server misbehaving|temporary failure',
    'failed calling webhook|status unknown for quota|failed to reserve container name|not yet been read',
  ].join('|'),
  'i',
);

/** These are answers. What follows them is a key, or the words of a policy, which may well speak of a timeout. */
const REFUSAL = /denied (the )?request|exceeded quota|couldn't find key/;

/** Quoted text, addresses and paths are names, such as that of the image `envoyproxy/ratelimit`. */
const NAMES = /"[^"]*"|'[^']*'|\S*\/\S*/g;

/** Whether an error says only that an attempt got no answer, or came at a bad time. The next one may succeed. */
export function isTransientError(message: string): boolean {
  return !REFUSAL.test(message) && TRANSIENT.test(message.replace(NAMES, ''));
}
