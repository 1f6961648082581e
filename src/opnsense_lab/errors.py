"""What can go wrong in the lab."""


class LabError(Exception):
    """The lab cannot do what was asked. The message is meant for the user."""


class ApiError(LabError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
