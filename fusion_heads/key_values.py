"""Arguments of the form KEY=VALUE."""

from fusion_heads.errors import InputError


def key_values(flag: str, arguments: list[str]) -> dict[str, str]:
    pairs = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (key and equals and value) or key in pairs:
            raise InputError(f"{flag} {argument}: give KEY=VALUE, once for each key.")
        pairs[key] = value
    return pairs
