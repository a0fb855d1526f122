export default function Clock() {
  return <time>{new Date().toISOString()}</time>;
}
