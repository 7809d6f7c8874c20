"""Reads the CSV that the services write, and insists on its form."""

import codecs
import csv
import io
from datetime import datetime, timedelta


def csv_rows(body: bytes) -> list[dict[str, str]]:
    if not body.startswith(codecs.BOM_UTF8) or not body.endswith(b"\r\n"):
        raise AssertionError(f"the byte order mark or the last CRLF is missing: {body[:200]!r}")
    header, *rows = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def csv_time(cell: str) -> int:
    """In Unix milliseconds."""
    since = datetime.strptime(cell, "%Y-%m-%d %H:%M:%S.%f") - datetime(1970, 1, 1)
    return since // timedelta(milliseconds=1)
