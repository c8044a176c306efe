"""The dashboard image's health check: fails unless the server answers and can read its store."""

import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path

TOKEN = Path("/secrets/dashboard/token")


def problem(port: int = 8750, token_file: Path = TOKEN) -> str | None:
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        token = token_file.read_text().strip()
        connection.request("GET", "/healthz", headers={"Authorization": f"Bearer {token}"})
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        return f"no answer from /healthz: {error}"
    except ValueError:  # its message would repeat the token
        return f"{token_file} must hold the token and nothing else"
    finally:
        connection.close()
    return None if status == 200 else f"/healthz answers with status {status}"


if __name__ == "__main__":
    sys.exit(problem())
