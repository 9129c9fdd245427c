"""From the browser to files that can be read."""

import uuid
from typing import Any

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.app.ui import session
from abcore.core.messages import refusal
from abcore.ingest.sources.files import File


def _taken(upload: UploadedFile) -> File:
    """Move an upload to a temporary file. Streamlit would hold it until its session ends."""
    try:
        file = File.temporary(upload.name)
        file.path.write_bytes(upload.getvalue())
    except OSError as error:
        raise refusal("cannot_keep_upload", reason=error.strerror) from None
    finally:
        context = get_script_run_ctx()
        if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
            context.uploaded_file_mgr.remove_file(context.session_id, upload.file_id)
    return file


_FORMATS = (
    "CSV or other delimited text, gzip, zip, Parquet, JSON Lines, a workbook, SQLite or DuckDB."
)


def uploaded(
    label: str,
    name: str,
    *,
    several: bool = True,
    help: str = _FORMATS,
    most_megabytes: int | None = None,
) -> list[File]:
    """Give the files that have just arrived, once. The field is then emptied."""
    turn = session.kept(f"uploader:{name}", {"key": name})
    arrived: Any = st.file_uploader(
        label,
        accept_multiple_files=several,
        key=turn["key"],
        help=help,
        max_upload_size=most_megabytes,
    )
    if not arrived:
        return []
    turn["key"] = f"{name}:{uuid.uuid4().hex}"
    return [_taken(each) for each in (arrived if several else [arrived])]
