/** A refusal that reaches the client. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
  ) {
    super(detail);
  }
}

export function invalid(detail: string): ApiError {
  return new ApiError(400, "invalid", detail);
}
