import Image from "next/image";

export default function Gallery() {
  return ["/one.png", "/two.png"].map((src) => (
    <Image key={src} src={src} alt="" width={300} height={150} sizes="50vw" />
  ));
}
