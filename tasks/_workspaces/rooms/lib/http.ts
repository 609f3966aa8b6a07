/** What every route handler shares. */
import { ApiError, invalid } from "./errors";

export interface WithId {
  params: Promise<{ id: string }>;
}

/** Runs a handler, and turns an ApiError into its response. */
export async function respond(handler: () => Response | Promise<Response>): Promise<Response> {
  try {
    return await handler();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return Response.json({ error: error.code, detail: error.message }, { status: error.status });
  }
}

export function queryOf(request: Request): URLSearchParams {
  return new URL(request.url).searchParams;
}

export async function bodyOf(request: Request): Promise<Record<string, unknown>> {
  const body: unknown = await request.json().catch(() => null);
  if (typeof body !== "object" || body === null || Array.isArray(body)) {
    throw invalid("the body must be a JSON object");
  }
  return body as Record<string, unknown>;
}
