"""Loading from Hugging Face without its noise."""

from typing import Any

from ..errors import InputError


def from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, less the report of unused task heads, and with one clear error."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: cannot load this model ({str(error).splitlines()[0]}). "
            "Check the name and the connection, or give a folder that holds it."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
