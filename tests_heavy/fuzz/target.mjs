// A target that answers with what it has read, by parsers that share nothing with Requal's.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const server = createServer(async (request, response) => {
  const url = new URL(request.url, "http://target");
  const text = (await buffer(request)).toString();
  const type = request.headers["content-type"] ?? "";
  const read = { path: decodeURIComponent(url.pathname), query: [...url.searchParams] };
  if (/^application\/([\w.-]+\+)?json/i.test(type)) read.json = JSON.parse(text);
  if (/urlencoded/i.test(type)) read.form = [...new URLSearchParams(text)];
  response.end(JSON.stringify(read));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
