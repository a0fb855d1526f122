import Image from "next/image";

export default function Home() {
  return <Image src="/hero.png" alt="" width={600} height={300} preload />;
}
