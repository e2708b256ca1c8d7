"""A log's size and root as a signed note (c2sp.org/tlog-checkpoint, c2sp.org/signed-note)."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from earmark.errors import InputError, IntegrityError


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def signed(self, key: Ed25519PrivateKey) -> bytes:
        text = f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
        return sign_note(text.encode(), self.origin, key)

    @classmethod
    def verified(cls, note: bytes, origin: str, key: Ed25519PublicKey) -> Self:
        signed_origin, size, root, *_ = open_note(note, origin, key).splitlines()
        if signed_origin != origin.encode():
            raise IntegrityError("the checkpoint belongs to another log")
        return cls(origin, int(size), b64decode(root))


def sign_note(text: bytes, name: str, key: Ed25519PrivateKey) -> bytes:
    signature = b64encode(_key_id(name, key.public_key()) + key.sign(text))
    return text + f"\n— {name} {signature.decode()}\n".encode()


def open_note(note: bytes, name: str, key: Ed25519PublicKey) -> bytes:
    """The note's text, if this key signed it. Other signers, such as witnesses, are passed over."""
    text, _, signatures = note.rpartition(b"\n\n")
    prefix = f"— {name} ".encode()
    try:
        for line in signatures.splitlines():
            if line.startswith(prefix):
                signature = b64decode(line.removeprefix(prefix), validate=True)
                if signature[:4] == _key_id(name, key):
                    key.verify(signature[4:], text + b"\n")
                    return text + b"\n"
    except (InvalidSignature, ValueError) as error:
        raise IntegrityError("the checkpoint's signature is not valid") from error
    raise IntegrityError("the checkpoint is not signed by the gallery's key")


def claimed_origin(note: bytes) -> str:
    """The log that a note says it is from. Not authenticated."""
    return note.partition(b"\n")[0].decode(errors="replace")


def verifier_key(name: str, key: Ed25519PublicKey) -> str:
    """A public key in the form that signed-note tools exchange."""
    material = b64encode(b"\x01" + key.public_bytes_raw()).decode()
    return f"{name}+{_key_id(name, key).hex()}+{material}"


def parse_verifier_key(text: str) -> tuple[str, Ed25519PublicKey]:
    try:
        name, _, material = text.strip().split("+", 2)
        key = Ed25519PublicKey.from_public_bytes(b64decode(material)[1:])
        if verifier_key(name, key) == text.strip():
            return name, key
    except ValueError:
        pass
    raise InputError("that is not a gallery's public key, which `earmark audit` prints")


def _key_id(name: str, key: Ed25519PublicKey) -> bytes:
    return sha256(name.encode() + b"\n\x01" + key.public_bytes_raw()).digest()[:4]  # 1: Ed25519
