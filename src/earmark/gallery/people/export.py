"""All that a gallery holds about one person."""

import json
import os
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np

from earmark.errors import InputError
from earmark.files import replace_file
from earmark.gallery.log.state import Person, details_of, is_kept
from earmark.gallery.log.view import View
from earmark.gallery.people.records import record_of
from earmark.gallery.results import Export
from earmark.ledger.events import Update, decode, describe
from earmark.times import timestamp


def holdings(typed: str, view: View) -> tuple[dict[str, Any], dict[int, bytes]]:
    """The record with its templates and history, and the crops by photo id."""
    person, policy = view.person(typed), view.policy
    named = (detail for entry in person.entries for detail in details_of(entry))
    contents = view.details(detail for detail in named if is_kept(detail, policy))
    record = record_of(person, policy).to_json()
    for shown, photo in zip(record["photos"], person.photos.values(), strict=True):
        shown["template"] = {
            "model_sha256": policy.model_sha256 if shown["usable"] else None,
            "vector": np.frombuffer(photo.vector, np.int8).tolist(),
            "grid": b64encode(contents.get(photo.grid, b"")).decode() or None,
        }
    crops = {id_: contents.get(photo.crop, b"") for id_, photo in person.photos.items()}
    record |= {"history": _history(person), "exported": timestamp()}
    return record, {id_: crop for id_, crop in crops.items() if crop}


def save(export: Export, file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists already; choose another name")
    if file.suffix.lower() == ".json":
        content = (json.dumps(export.to_json(), indent=1, ensure_ascii=False) + "\n").encode()
    else:
        content = export.to_zip()
    replace_file(file, content, mode=0o600)


def _history(person: Person) -> list[dict[str, Any]]:
    history = []
    for position, _, statement, payload in person.entries:
        event = decode(statement, payload)
        private = {"details": event.details} if isinstance(event, Update) else {}
        history.append(describe(position, statement) | private)
    return history
