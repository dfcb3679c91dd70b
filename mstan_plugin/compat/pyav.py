import math
import struct

import av
from av.sidedata.sidedata import SideDataContainer

# Old cameras write tags that are not UTF-8. PyAV refuses them unless told not to; from 19 on it refuses to be told.
OPEN_OPTIONS: dict = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}


def display_matrix(frame: av.VideoFrame) -> tuple[float, float, float, float]:
    """The part (a, b, c, d) of a frame's display matrix that turns and mirrors it."""
    try:
        # `frame.side_data` would tie the frame into a cycle, and keep its pixels until the garbage is collected.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # PyAV 17 lists no side data if it lacks a name for one of them, such as EXIF
        angle = math.radians(frame.rotation)
        return math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
    if matrix is None:
        return 1, 0, 0, 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return a, b, c, d
