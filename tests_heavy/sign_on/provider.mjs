// A real OpenID provider on loopback, with a bare sign-in page. PUT /plan sets its people, and its faults.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json, text } from "node:stream/consumers";

const { default: Provider } = await import(createRequire(`${process.cwd()}/`).resolve("oidc-provider"));
const [key, strangersKey] = [1, 2].map(() => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey);
let plan = {};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// To a browser this is another site than Requal's 127.0.0.1, so cookies travel as they would in earnest.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [{
    client_id: "requal",
    client_secret: "the-client-secret",
    application_type: "native", // which may come back to any port
    redirect_uris: ["http://127.0.0.1/console/sign-on/callback"],
  }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...plan.people[sub] }) }),
  renderError: (context, error) => { context.body = error; },
});

function altered(idToken) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const [header, claims] = idToken.split(".", 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const signed = `${encode({ ...header, ...plan.header })}.${encode({ ...claims, ...plan.claims })}`;
  const signature = sign("sha256", Buffer.from(signed), plan.wrong_key ? strangersKey : key);
  return `${signed}.${plan.header?.alg === "none" ? "" : signature.toString("base64url")}`;
}

provider.use(async (context, next) => {
  await next();
  if (context.body?.id_token && (plan.claims || plan.header || plan.wrong_key)) {
    context.body.id_token = altered(context.body.id_token);
  }
});

async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form method="post"><label>Login<input name="login"></label><button>Go</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!plan.people[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "requal" });
  grant.addOIDCScope("openid email profile");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  if (request.url === "/plan") {
    plan = await json(request);
    return response.end();
  }
  if (plan.down) return response.writeHead(503).end();
  return (request.url.startsWith("/interaction/") ? interact : serve)(request, response);
});
console.log(`issuer ${issuer}`);
