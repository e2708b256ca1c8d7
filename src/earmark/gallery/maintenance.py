"""Jobs that read or rewrite a whole gallery: audits, rekeying, and deleting its crops."""

import secrets
from contextlib import suppress
from dataclasses import replace
from functools import partial

from earmark.errors import ChainError, GalleryError, LaterFormatError
from earmark.gallery.anchor.chain import Chain
from earmark.gallery.log.audit import Findings
from earmark.gallery.log.history import Extension
from earmark.gallery.log.log import Change, EventLog, policy_change
from earmark.gallery.log.view import View
from earmark.gallery.results import Audit
from earmark.gallery.storage.sealing import new_entries
from earmark.gallery.trust.keys import Keys


def audit(log: EventLog, chain: Chain, *, repair: bool) -> Audit:
    anchoring = chain.anchoring() if chain.configured else None
    try:
        head = anchoring.contract.latest() if anchoring else None
        verdict = "agrees" if head else None
    except ChainError as error:
        head, verdict = None, str(error)
    with log.locked(reading=True) as replication:
        with suppress(GalleryError, OSError):  # which the audit then reports
            replication.follow()
        found, fault = replication.audit(), replication.fault()
        if anchoring and head:
            anchoring.standing_of(found.history.leaves, found.history.tree, head)
        if repair and (found.to_rewrite or log.trust.keys.rekeying):
            try:
                replication.repair(found, announce=False)
            except LaterFormatError:
                raise
            except (GalleryError, OSError) as error:
                fault = fault or str(error)
        return replace(audit_of(found, log.trust.keys), chain=verdict, fault=fault)


def audit_of(found: Findings, keys: Keys) -> Audit:
    history = found.history
    return Audit(
        damage=found.damage,
        repaired={own.copy for own in found.repaired} >= {own.copy for own in found.damage} > set(),
        templates=found.photos,
        events=history.tree.size,
        root=history.tree.root.hex(),
        model_sha256=history.policy.model_sha256,
        public_key=keys.public,
        chain=None,
    )


def rekey(log: EventLog) -> None:
    with log.locked() as replication:
        replication.keep_up()
        log.append(lambda view: (Change([]), None))  # no new key for a store that cannot be read
        trust = log.trust
        number = trust.keys.number + 1
        trust.save_keys(trust.keys.with_encryption([number, secrets.token_hex(32)]))
        log.append(partial(policy_change, key_number=number))
        replication.repair()
        trust.staging.remove()


def delete_crops(log: EventLog) -> None:
    def without_crops(view: View) -> Extension:
        policy = replace(view.policy, crops=False, crops_since=view.tree.size)
        return Extension(new_entries([policy], view.tree.size), policy)

    with log.locked() as replication:
        replication.keep_up()
        replication.extend(without_crops)
        log.trust.staging.remove()
