/** Which server to call, and with which token: options, then the environment, then the data directory. */

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { RequalError } from "./errors.js";

const DEFAULT_URL = "http://127.0.0.1:8420";

export interface Endpoint {
  url: string;
  token: string;
  workspace: string;
}

export function locate(given: Partial<Endpoint>, tokenFile: "admin-token" | "worker-token"): Endpoint {
  const localUrl = read("url");
  const url = checkedUrl(given.url ?? setting("REQUAL_URL") ?? localUrl ?? DEFAULT_URL);
  // A token from the data directory only ever goes to the URL that stands beside it.
  const token = given.token ?? setting("REQUAL_TOKEN") ?? (url === localUrl ? read(tokenFile) : undefined);
  if (token === undefined) {
    throw new RequalError(
      `There is no token for ${url}. Start \`requal serve\`, or set REQUAL_URL and REQUAL_TOKEN.`,
    );
  }
  // `fetch` would quote such a token in its error.
  if (!/^[!-~]+$/.test(token.trim()))
    throw new RequalError("The token is empty, or holds a character that no token has.");
  return { url, token: token.trim(), workspace: given.workspace ?? setting("REQUAL_WORKSPACE") ?? "default" };
}

function checkedUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    // The text is not quoted, since it may hold a password.
    throw new RequalError(`Requal's URL must look like ${DEFAULT_URL}, with no user, password or query.`);
  }
  return url.href.replace(/\/+$/, "");
}

function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function read(name: string): string | undefined {
  try {
    return readFileSync(join(dataDirectory(), name), "utf8").trim() || undefined;
  } catch {
    return undefined;
  }
}

function dataDirectory(): string {
  const chosen = setting("REQUAL_DATA_DIR");
  if (chosen) return chosen.replace(/^~(?=$|[/\\])/, homedir);
  if (process.platform === "win32")
    return join(setting("LOCALAPPDATA") ?? join(homedir(), "AppData/Local"), "requal");
  if (process.platform === "darwin") return join(homedir(), "Library/Application Support/requal");
  const shared = setting("XDG_DATA_HOME") ?? "";
  return join(isAbsolute(shared) ? shared : join(homedir(), ".local/share"), "requal");
}
