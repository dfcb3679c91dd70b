"""Workarounds for the host libraries, whose releases are older than today's torch and Python."""

import importlib.util
import pkgutil


def install() -> None:
    """Add what MMEngine lacks, and replace nothing. The registry calls this when it is first imported."""
    from mmengine.config.utils import MODULE2PACKAGE

    # MMEngine follows `package::` in `_base_` only for the packages in this table. Given a module in
    # place of a distribution it takes that module's folder, which is right in an editable install too.
    MODULE2PACKAGE.setdefault("mstan_plugin", "mstan_plugin.errors")
    if not hasattr(pkgutil, "find_loader"):  # Python 3.14 removed it; MMEngine and mmcv ask it if a module exists
        pkgutil.find_loader = importlib.util.find_spec  # type: ignore[assignment]
