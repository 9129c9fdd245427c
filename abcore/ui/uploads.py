"""From the browser to files that can be read."""

from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.messages import refusal
from abcore.sources.files.listing import File


def kept(upload: UploadedFile) -> File:
    """As a temporary file."""
    try:
        file = File.temporary(upload.name)
        file.path.write_bytes(upload.getvalue())
    except OSError as error:
        raise refusal("cannot_keep_upload", reason=error.strerror) from None
    return file
