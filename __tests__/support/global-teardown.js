export default function tearDown() {
  return globalThis.tearDownBed();
}
