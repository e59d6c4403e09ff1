// The real oidc-provider, with tokens that last two seconds, and beside it an API that takes them.

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";

const installed = join(dirname(process.execPath), "../../lib/node_modules/oidc-provider/lib/index.js");
const { default: Provider } = await import(pathToFileURL(installed).href);

const issuer = process.argv[2];
const counts = { refreshed: 0, refused: 0, accepted: 0, rejected: 0 };
let losesReply = false;

const key = (type, options, kid) => ({
  ...generateKeyPairSync(type, options).privateKey.export({ format: "jwk" }),
  kid,
});
const resourceServer = (audience, alg = "RS256") => ({
  audience,
  scope: "mcp",
  accessTokenFormat: "jwt",
  accessTokenTTL: 600,
  jwt: { sign: { alg } },
});

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "native",
      application_type: "native",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
      redirect_uris: ["http://127.0.0.1/"],
    },
    {
      client_id: "robot",
      client_secret: "a robot's secret: +&=",
      grant_types: ["client_credentials"],
      response_types: [],
      redirect_uris: [],
    },
  ],
  clockTolerance: 0,
  cookies: { keys: ["only for tests"] },
  jwks: { keys: [key("rsa", { modulusLength: 2048 }, "rsa"), key("ec", { namedCurve: "P-256" }, "ec")] },
  rotateRefreshToken: true,
  scopes: ["openid", "offline_access", "mcp"],
  ttl: {
    AccessToken: (_, token) => token.resourceServer?.accessTokenTTL ?? 2,
    ClientCredentials: 2,
  },
  extraTokenClaims: (_, token) =>
    token.accountId && {
      email: `${token.accountId.replace("unverified-", "")}@example.com`,
      email_verified: !token.accountId.startsWith("unverified-"),
    },
  features: {
    clientCredentials: { enabled: true },
    deviceFlow: { enabled: true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, resource) => resourceServer(resource) },
  },
});

provider.on(
  "grant.success",
  (context) => (counts.refreshed += Number(context.oidc.params.grant_type === "refresh_token")),
);
provider.on("grant.error", (_, error) => (counts.refused += Number(error.error === "invalid_grant")));

/** An access token such as a client would get for `audience`, without the browser. */
async function mint({ person, audience, scope = "mcp", seconds = 600, alg }) {
  const client = await provider.Client.find("native");
  const token = new provider.AccessToken({ accountId: person, client, scope, expiresIn: Number(seconds) });
  token.resourceServer = new provider.ResourceServer(audience, resourceServer(audience, alg));
  return token.save();
}

provider.use(async (context, next) => {
  if (/^\/(open|items)\//.test(context.path)) {
    const shown = context.get("authorization").replace("Bearer ", "");
    const token = shown && ((await provider.AccessToken.find(shown)) ?? (await provider.ClientCredentials.find(shown)));
    counts[token ? "accepted" : "rejected"] += 1;
    context.status = token ? 200 : 401;
    context.body = token ? `${token.accountId ?? token.clientId} ${shown}` : "who is that?";
  } else if (context.path === "/test/counts") {
    context.body = counts;
  } else if (context.path === "/test/mint") {
    context.body = await mint(context.query);
  } else if (context.path === "/test/lose-reply") {
    losesReply = true;
    context.body = "agreed";
  } else {
    await next();
    if (context.path === "/token" && losesReply) {
      losesReply = false;
      context.req.socket.destroy();
    }
  }
});

const { hostname, port } = new URL(issuer);
createServer(provider.callback()).listen(Number(port), hostname);
