"""From the browser, or from a path on this computer, to files that can be read."""

from collections.abc import Sequence

from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.experiments import following
from abcore.messages import refusal
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.store.record import Follow
from abcore.ui import access


def kept(upload: UploadedFile) -> File:
    """As a temporary file."""
    try:
        file = File.temporary(upload.name)
        file.path.write_bytes(upload.getvalue())
    except OSError as error:
        raise refusal("cannot_keep_upload", reason=error.strerror) from None
    return file


def inputs_of(events: Sequence[UploadedFile], assignments: UploadedFile | None = None) -> Inputs:
    return Inputs.of([kept(each) for each in events], kept(assignments) if assignments else None)


def from_path(path: str, assignments: str, *, follow: bool) -> tuple[Inputs, Follow | None]:
    """Paths may be pasted with their quotes, as Windows copies them."""
    if access.is_shared():
        raise refusal("no_paths")
    path, assignments = (each.strip().strip('"') for each in (path, assignments))
    return following.take([path], assignments or None, follow=follow)
