"""Compile anchor.vy to anchor.json. A test fails when the two disagree."""

import json
from pathlib import Path
from typing import Any

import vyper
from vyper.utils import keccak256

SOURCE = Path(__file__).parents[1] / "src/earmark/ledger/anchor.vy"


def build() -> dict[str, Any]:
    formats = ["bytecode", "method_identifiers"]
    # Without metadata, the bytecode depends on the code alone, not on comments or line endings.
    built = vyper.compile_code(
        SOURCE.read_text(), output_formats=formats, no_bytecode_metadata=True
    )
    return {
        "functions": {
            name: f"{int(id_, 16):08x}" for name, id_ in built["method_identifiers"].items()
        },
        "anchored_topic": "0x" + keccak256(b"Anchored(uint256,bytes32)").hex(),
        "bytecode": built["bytecode"].removeprefix("0x"),
    }


if __name__ == "__main__":
    SOURCE.with_suffix(".json").write_text(json.dumps(build(), indent=2) + "\n")
