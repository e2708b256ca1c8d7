from base64 import b64decode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from earmark import IntegrityError
from earmark.ledger.checkpoint import Checkpoint, sign_note

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))
CHECKPOINT = Checkpoint("earmark/a", 7, bytes(32))
NOTE = CHECKPOINT.signed(KEY)


def test_the_note_has_the_c2sp_form():
    text, line = NOTE.decode().split("\n\n")
    assert text == "earmark/a\n7\n" + "A" * 43 + "="
    dash, name, signature = line.split()
    assert (dash, name, line[-1]) == ("—", "earmark/a", "\n")
    key_id = sha256(b"earmark/a\n\x01" + KEY.public_key().public_bytes_raw()).digest()[:4]
    assert b64decode(signature) == key_id + KEY.sign(text.encode() + b"\n")


def test_a_witness_may_add_a_signature():
    witness = sign_note(NOTE.split(b"\n\n")[0] + b"\n", "witness", OTHER_KEY).split(b"\n\n")[1]
    assert Checkpoint.verified(NOTE + witness, "earmark/a", KEY.public_key()) == CHECKPOINT


@pytest.mark.parametrize(
    "note",
    [
        b"",
        NOTE[:-20],
        NOTE.replace(b"\n7\n", b"\n6\n"),
        CHECKPOINT.signed(OTHER_KEY),
        Checkpoint("earmark/b", 7, bytes(32)).signed(KEY),
        sign_note(b"earmark/b\n7\nAAAA\n", "earmark/a", KEY),
    ],
)
def test_other_notes_are_refused(note):
    with pytest.raises(IntegrityError):
        Checkpoint.verified(note, "earmark/a", KEY.public_key())
