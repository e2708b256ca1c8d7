"""Creating the contract, so that a deployment that is paid for is never lost."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from earmark.errors import ChainError, IntegrityError
from earmark.gallery.trust.files import read_record, write_record
from earmark.gallery.trust.keys import Trust
from earmark.ledger.contract import deployment
from earmark.ledger.merkle import Frontier
from earmark.ledger.wallet import NotMined, Sent, Wallet


@contextmanager
def deployed(trust: Trust, wallet: Wallet, owner: str, tree: Frontier) -> Iterator[Any]:
    """The node's receipt. Until the block ends, another call takes up the same transaction."""
    file, terms = trust.folder / "deploying", [wallet.chain_id, wallet.address, owner]
    waiting = None
    with suppress(IntegrityError):
        if (saved := read_record(file))["terms"] == terms:
            waiting = saved["sent"]
    held = waiting and wallet.node.transaction(waiting["transaction"])
    stuck: Sent | None = None
    if waiting and held and held["blockNumber"] is None:
        stuck = wallet.worth_replacing(waiting, urgent=False)
    if not waiting or not held or stuck:
        signer = trust.keys.signer.public_key().public_bytes_raw()
        data = deployment(signer, owner, tree.size, tree.root)
        waiting = wallet.send(None, data, replacing=stuck)._asdict()
        write_record(file, {"terms": terms, "sent": waiting})
    try:
        receipt = wallet.mined(waiting["transaction"])
    except NotMined as error:
        raise NotMined(f"{error}. Run `earmark anchor deploy` again to go on waiting") from None
    except ChainError:
        file.unlink()
        raise
    yield receipt
    file.unlink()
