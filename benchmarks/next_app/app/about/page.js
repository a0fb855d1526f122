"use client";
import dynamic from "next/dynamic";

const Clock = dynamic(() => import("./clock"), { ssr: false });

export default function About() {
  return <Clock />;
}
