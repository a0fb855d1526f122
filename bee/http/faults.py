"""From what went wrong on the wire to a fault and a clause for users."""

import http.client
import ssl

from bee.http.answers import MAX_HEAD_BYTES, HeadTooLarge
from bee.model.http import Fault, FetchError

WIRE_ERRORS = (OSError, http.client.HTTPException)
HANG_UPS = (ConnectionError, http.client.IncompleteRead, ssl.SSLEOFError, ssl.SSLZeroReturnError)


def explain(error: Exception, server: str) -> FetchError:
    return FetchError(*_classify(error, server))


def _classify(error: Exception, server: str) -> tuple[Fault, str]:
    match error:
        case TimeoutError():
            return Fault.TIMEOUT, f"{server} did not answer in full within the time-out"
        case ConnectionRefusedError():
            return Fault.REFUSED, f"{server} refused the connection"
        case ssl.SSLCertVerificationError():
            why = error.verify_message.rstrip(".")
            return Fault.CERTIFICATE, f"the certificate of {server} is not trusted ({why})"
        case _ if isinstance(error, HANG_UPS):
            return Fault.CONNECTION, f"{server} closed the connection before its answer was whole"
        case ssl.SSLError():
            why = (error.reason or "no reason given").lower().replace("_", " ")
            return Fault.TLS, f"TLS with {server} failed ({why})"
        case OSError():
            why = (error.strerror or "no reason given").lower()
            return Fault.CONNECTION, f"the connection to {server} failed ({why})"
        case HeadTooLarge():
            return (
                Fault.PROTOCOL,
                f"{server} sent more than {MAX_HEAD_BYTES // 1024} KiB of headers",
            )
        case _:
            return Fault.PROTOCOL, f"the answer from {server} is not valid HTTP"
