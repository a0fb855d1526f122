export function generateStaticParams() {
  return [{ slug: "first" }, { slug: "second" }];
}

export default async function Post({ params }) {
  return <h1>{(await params).slug}</h1>;
}
