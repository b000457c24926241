"""The first 512 bytes of a result hold a checksum of all that follows. One that starts as plain HDF5 has none."""

import os
import re
import zlib
from pathlib import Path

USER_BLOCK = 512
MARK = b"sciagents result\n"
SEAL = re.compile(MARK + rb"seal 1\n(?:un)?finished\ncrc32 ([0-9a-f]{8})\n\0*")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_intact(path: str | os.PathLike[str]) -> bool:
    """Whether the file is as it was sealed, or has no seal."""
    with Path(path).open("rb") as file:
        block, checksum = file.read(USER_BLOCK), 0
        if not (seal := SEAL.fullmatch(block)):
            return block.startswith(HDF5_SIGNATURE)
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum == int(seal[1], 16)
