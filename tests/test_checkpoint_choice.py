"""Which checkpoint wins, against an attacker who has every state that was ever signed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import IntegrityError
from earmark.gallery.trust.checkpoints import Offer, extension, latest, require_all
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.merkle import Frontier, leaf_hash, tree_root

# Logs over two letters share their beginnings often, and so are one another's forks.
logs = st.text("ab", min_size=1, max_size=7)


def leaves(log):
    return [leaf_hash(letter.encode()) for letter in log]


def signed(log):
    return Checkpoint("earmark/test", len(log), tree_root(leaves(log)))


@settings(max_examples=500)
@given(trusted=logs, offers=st.lists(st.tuples(logs, st.none() | logs), max_size=3))
def test_only_a_log_that_extends_the_trusted_one_is_ever_accepted(trusted, offers):
    """Each offer is a signed log, shown with its own leaves or with another's."""
    shown = [Offer(signed(log), leaves(forged or log)) for log, forged in offers]
    winner = latest([signed(trusted)], shown)
    [log] = {own for own in (trusted, *(log for log, _ in offers)) if signed(own) == winner}
    extensions = [own for own, _ in offers if own.startswith(trusted)]
    assert len(log) >= max(map(len, [trusted, *extensions]))  # no acknowledged write is dropped
    if log.startswith(trusted):
        require_all([signed(trusted)], leaves(log))
    else:
        assert any(forged for own, forged in offers if own == log)  # a plain fork just loses
        with pytest.raises(IntegrityError):
            require_all([signed(trusted)], leaves(log))


@given(known=logs, claimed=logs)
def test_a_remembered_tree_is_left_only_for_its_extension(known, claimed):
    found = extension(
        Frontier().extended(leaves(known)), leaves(claimed[len(known) :]), signed(claimed)
    )
    assert (found is not None) == claimed.startswith(known)


def test_bytes_moved_between_leaves_are_noticed():
    first, second = leaves("ab")
    assert extension(Frontier(), [first[:-1], first[-1:] + second], signed("ab")) is None
