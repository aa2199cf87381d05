"""HTTP with a bound on what comes before the body. The parser has none, and reads it before any token."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from requal.contract import limits

HEAD_BYTES = 64 * limits.KIB


class BoundedProtocol(HttpToolsProtocol):
    # Since a head or a piece of a body was last handed on, so a chunked body's trailers count too.
    _held_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._held_bytes += len(data)
        super().data_received(data)
        if self._held_bytes > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's address and headers may take {HEAD_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self._held_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)
