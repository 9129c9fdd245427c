"""From the browser, or from a path on this computer, to files that can be read."""

from collections.abc import Sequence

from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.errors import InputError
from abcore.ingest.files import File, Scratch
from abcore.store import following, sources
from abcore.store.experiment import Follow
from abcore.store.sources import Data
from abcore.ui import access


def uploaded(events: Sequence[UploadedFile], assignments: UploadedFile | None = None) -> Data:
    scratch = Scratch()

    def on_disk(upload: UploadedFile) -> File:
        file = File(upload.name, scratch.path())
        try:
            file.path.write_bytes(upload.getvalue())
        except OSError as error:
            raise InputError(
                f"The upload cannot be kept: {error.strerror}. Free some disk for temporary files."
            ) from None
        return file

    return Data([on_disk(each) for each in events], [on_disk(assignments)] if assignments else [], keeps=scratch)


def from_path(path: str, assignments: str | None, *, follow: bool) -> tuple[Data, Follow | None]:
    if access.is_shared():
        raise InputError("A shared dashboard reads no paths on its server. Upload the file instead.")
    return (
        following.start([path], assignments)
        if follow
        else (sources.snapshot([path], assignments, is_followed=False), None)
    )
