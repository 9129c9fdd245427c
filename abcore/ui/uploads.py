"""From the browser to files that can be read."""

from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.messages import refusal
from abcore.sources.files.listing import File


def kept(upload: UploadedFile) -> File:
    """Write an upload to a temporary file."""
    try:
        file = File.temporary(upload.name)
        file.path.write_bytes(upload.getvalue())
    except OSError as error:
        raise refusal("cannot_keep_upload", reason=error.strerror) from None
    return file


def release(upload: UploadedFile) -> None:
    """Streamlit holds an upload in memory until its session ends, unless it is told not to."""
    context = get_script_run_ctx()
    files = context and context.uploaded_file_mgr
    if context and isinstance(files, MemoryUploadedFileManager):
        files.remove_file(context.session_id, upload.file_id)


def taken(upload: UploadedFile) -> File:
    """For an upload that is used once, after which its field is emptied."""
    try:
        return kept(upload)
    finally:
        release(upload)
