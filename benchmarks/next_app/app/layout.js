import localFont from "next/font/local";
import Link from "next/link";
import "./site.css";

const font = localFont({ src: "./font.ttf" });

export const metadata = { title: "Shop", icons: "/icon.png" };

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body className={font.className}>
        <nav>
          <Link href="/">Home</Link> <Link href="/about">About</Link>{" "}
          <Link href="/gallery">Gallery</Link> <Link href="/posts/first">First</Link>{" "}
          <Link href="/posts/second">Second</Link>
        </nav>
        {children}
      </body>
    </html>
  );
}
