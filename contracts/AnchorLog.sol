// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

/// @title Where books put their position and hash, so that their past cannot be rewritten
/// @notice No owner, no upgrade, no money. Each address has a list of its own, which only it can
/// extend and nobody can change. The lists are state, so a node that has dropped its old logs
/// still shows all of them.
contract AnchorLog {
    /// @notice A book's history, up to one record.
    /// @param position The record's position.
    /// @param time The timestamp of the block that took the anchor.
    /// @param hash The record's hash, which commits to every record before it.
    struct Anchor {
        uint64 position;
        uint64 time;
        bytes32 hash;
    }

    mapping(address signer => Anchor[] list) private _anchors;

    /// @notice A signer's list grew by one.
    /// @param signer Whose list.
    /// @param position The record's position.
    /// @param hash The record's hash.
    /// @param previous The hash in the signer's anchor before this one, or zero.
    event Anchored(address indexed signer, uint64 position, bytes32 hash, bytes32 previous);

    /// @notice The anchor does not continue the signer's list.
    /// @param position The position in the signer's latest anchor, or zero.
    /// @param hash The hash in it, or zero.
    error NotNext(uint64 position, bytes32 hash);

    /// @notice Adds to the caller's list. Repeating the latest anchor changes nothing.
    /// @dev The caller names the anchor that it has checked its book against, so two copies of a
    /// book that have parted cannot both go on from it.
    /// @param position A position beyond the latest anchor's.
    /// @param hash The hash of the record there.
    /// @param previous The hash in the caller's latest anchor, or zero if there is none.
    function anchor(uint64 position, bytes32 hash, bytes32 previous) external {
        Anchor[] storage list = _anchors[msg.sender];
        Anchor memory last;
        if (list.length != 0) last = list[list.length - 1];
        if (position == last.position && hash == last.hash) return;
        if (position <= last.position || previous != last.hash) {
            revert NotNext(last.position, last.hash);
        }
        list.push(Anchor(position, uint64(block.timestamp), hash));
        emit Anchored(msg.sender, position, hash, previous);
    }

    /// @notice Reads part of a signer's list, oldest first.
    /// @param signer Whose list.
    /// @param start How many anchors to pass over.
    /// @param most How many to return at most.
    /// @return total The length of the whole list.
    /// @return page The anchors.
    function anchors(address signer, uint256 start, uint256 most)
        external
        view
        returns (uint256 total, Anchor[] memory page)
    {
        Anchor[] storage list = _anchors[signer];
        total = list.length;
        uint256 left = start < total ? total - start : 0;
        page = new Anchor[](left < most ? left : most);
        for (uint256 i = 0; i < page.length; ++i) {
            page[i] = list[start + i];
        }
    }
}
