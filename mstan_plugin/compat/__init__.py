"""Workarounds for the host libraries, whose releases are older than today's torch."""


def install() -> None:
    """Put the MMEngine workarounds in place. The registry calls this when it is first imported."""
    from mmengine.config.utils import MODULE2PACKAGE

    from . import checkpoints

    # MMEngine follows `package::` in `_base_` only for the packages in this table.
    MODULE2PACKAGE.setdefault("mstan_plugin", "mstan_plugin")
    checkpoints.install()
