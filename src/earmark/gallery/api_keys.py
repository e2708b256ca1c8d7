"""Keys for the HTTP API. Their hashes are in the signed policy, so every server shares them."""

import secrets
from collections.abc import Callable
from enum import StrEnum
from hashlib import sha256
from typing import Any, NamedTuple

from earmark.errors import InputError
from earmark.gallery.log.log import Change, policy_change
from earmark.gallery.log.view import View
from earmark.subjects import clean_name


class Role(StrEnum):
    ADMIN = "admin"
    RECOGNITION = "recognition"  # may ask who a photo shows, and sees decisions only


class Caller(NamedTuple):
    name: str
    role: Role


def key_hash(key: str) -> str:
    return sha256(key.encode(errors="replace")).hexdigest()


class ApiKeys:
    """`gallery.api_keys`."""

    def __init__(self, read: Callable[..., Any], write: Callable[..., Any]) -> None:
        self._read, self._write = read, write

    def by_hash(self) -> dict[str, Caller]:
        keys = self._read(lambda view: view.policy.api_keys)
        return {key["sha256"]: Caller(key["name"], Role(key["role"])) for key in keys}

    def add(self, name: str, role: Role | str = Role.RECOGNITION) -> str:
        """Returns the key, which cannot be shown again."""
        name, key = clean_name(name), f"earmark_{secrets.token_hex(24)}"
        if role not in list(Role):
            raise InputError(f"a role is {' or '.join(Role)}")

        def added(view: View) -> tuple[Change, None]:
            if any(known["name"] == name for known in view.policy.api_keys):
                raise InputError(f"there is a key named {name} already")
            record = {"name": name, "role": str(role), "sha256": key_hash(key)}
            return policy_change(view, api_keys=[*view.policy.api_keys, record])

        self._write(added)
        return key

    def revoke(self, name: str) -> None:
        def revoked(view: View) -> tuple[Change, None]:
            kept = [key for key in view.policy.api_keys if key["name"] != clean_name(name)]
            if kept == view.policy.api_keys:
                raise InputError(f"there is no key named {name}")
            return policy_change(view, api_keys=kept)

        self._write(revoked)
