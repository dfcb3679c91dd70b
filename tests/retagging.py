"""What a tag editor does to a video."""

from pathlib import Path

import av


def retag(path, to=None):
    """The same coded frames, with a title."""
    target = Path(to or path)
    scratch = target.with_stem(".retagged")
    with av.open(str(path)) as source, av.open(str(scratch), "w") as out:
        out.metadata["title"] = "holiday"
        streams = [out.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.size:
                packet.stream = streams[packet.stream_index]
                out.mux(packet)
    return scratch.replace(target)
