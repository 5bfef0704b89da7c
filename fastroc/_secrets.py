"""Keep the credentials in a URI out of everything that fastroc says."""

import re

# A secret may hold anything, but a port is no secret. Azure's user part is a container's name.
_USER = re.compile(
    r"""(?<=://)([^\s/@'":]*:(?!\d+\b)((?!://).)*|[^\s/@'"]*:[^\s'"]*"""
    r"""|(?<!abfs://)(?<!abfss://)[^\s/'"]+)@"""
)
_QUERY = re.compile(r"""\?[\w.%-]+=[^\s'"]*?(?=[.,:)]?(?:[\s'"]|\Z))""")


def redacted(text: str) -> str:
    """Return text without the user part or the query of any URI in it."""
    return _QUERY.sub("", _USER.sub("", text)) if "://" in text else text
