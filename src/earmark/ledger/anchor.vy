#pragma version 0.4.3
#pragma evm-version paris
"""
@title Earmark anchor
@license Apache-2.0
@notice The size and root of one RFC 6962 log. It can only grow, whoever holds a writer's key.
"""

event Anchored:
    size: indexed(uint256)
    root: bytes32

event WriterSet:
    writer: indexed(address)
    allowed: bool

event OwnerSet:
    owner: indexed(address)

NODE: constant(bytes1) = 0x01  # the prefix of an inner node; a fixed size makes concat cheap

signer: public(immutable(bytes32))  # the Ed25519 key that signs the log's checkpoints
owner: public(address)
writers: public(HashMap[address, bool])
root: bytes32
size_and_block: uint256  # size << 128 | block number; one slot, as each costs 5,000 gas a write


@deploy
def __init__(checkpoint_signer: bytes32, owner: address, size: uint256, root: bytes32):
    assert size > 0, "empty log"
    signer = checkpoint_signer
    self.owner = owner
    self.writers[msg.sender] = True
    log OwnerSet(owner=owner)
    log WriterSet(writer=msg.sender, allowed=True)
    self._anchor(size, root)


@external
@view
def head() -> (uint256, bytes32, uint256):
    packed: uint256 = self.size_and_block
    return packed >> 128, self.root, packed % 2**128


@external
def append(old_size: uint256, size: uint256, root: bytes32, proof: DynArray[bytes32, 65]):
    assert self.writers[msg.sender], "not a writer"
    assert old_size == self.size_and_block >> 128, "another write came first"
    assert size > old_size, "nothing new"
    old_root: bytes32 = self.root

    # `node` and `last` are the indices, on each level, of the old and the new tree's last node.
    node: uint256 = old_size - 1
    last: uint256 = size - 1
    for _: uint256 in range(64):
        if node & 1 == 0:
            break
        node >>= 1
        last >>= 1

    # The path starts at the old tree's last peak, which is left out when it is the old root.
    started: bool = node == 0
    old: bytes32 = old_root
    new: bytes32 = old_root
    for sibling: bytes32 in proof:
        if not started:
            old = sibling
            new = sibling
            started = True
            continue
        assert last != 0, "proof too long"
        # A last node with no right sibling is carried up until it has a left one.
        for _: uint256 in range(64):
            if node != last or node & 1 == 1:
                break
            node >>= 1
            last >>= 1
        if node & 1 == 1:
            old = sha256(concat(NODE, sibling, old))
            new = sha256(concat(NODE, sibling, new))
        else:
            new = sha256(concat(NODE, new, sibling))
        node >>= 1
        last >>= 1
    assert last == 0 and old == old_root and new == root, "not consistent"
    self._anchor(size, root)


@external
def set_writer(writer: address, allowed: bool):
    assert msg.sender == self.owner, "not the owner"
    self.writers[writer] = allowed
    log WriterSet(writer=writer, allowed=allowed)


@external
def set_owner(owner: address):
    assert msg.sender == self.owner, "not the owner"
    self.owner = owner
    log OwnerSet(owner=owner)


@internal
def _anchor(size: uint256, root: bytes32):
    assert size < 2**64, "too large"
    self.root = root
    self.size_and_block = size << 128 | block.number
    log Anchored(size=size, root=root)
