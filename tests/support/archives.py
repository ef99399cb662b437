"""Archives made in memory."""

import io
import tarfile
import zipfile
from collections.abc import Mapping


def make_zip(files: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    target = io.BytesIO()
    with zipfile.ZipFile(target, "w", method) as archive:
        archive.mkdir("out")
        for name, content in files.items():
            archive.writestr(name, content)
    return target.getvalue()


def make_tar(files: Mapping[str, bytes | str], compression: str = "") -> bytes:
    """A member whose content is a string is a symbolic link to that path."""
    target = io.BytesIO()
    with tarfile.open(fileobj=target, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return target.getvalue()
