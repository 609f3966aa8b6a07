"""Errors that reach the client, each with its HTTP status."""


class ServiceError(Exception):
    status: int

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    """The request is sound, but not in the resource's present state."""

    status = 409


class Invalid(ServiceError):
    status = 422


class UpstreamFailure(ServiceError):
    status = 502
