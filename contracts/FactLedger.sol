// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// @title An append-only table of facts
/// @notice Content is published in events, and storage holds only a running hash of it. A reader
/// who recomputes `head` from the events knows that it has every commit, unaltered and in order.
/// @dev The contract never looks inside content. Readers skip a commit that breaks the rules of
/// this `VERSION`, all in the same way.
contract FactLedger {
    /// @dev Content that is being published over several transactions.
    struct Upload {
        bytes32 content;
        uint64 firstBlock;
        uint64 size;
        bool closed;
    }

    /// @notice A cached view that `registrar` vouches for.
    struct View {
        bytes32 key;
        bytes32 digest;
        address registrar;
        uint64 time;
        uint64 position;
        uint64 size;
        string columns;
    }

    /// @notice Fixes the formats, limits and rules by which content is read.
    uint16 public constant VERSION = 1;

    /// @dev The kind of a commit that defines the table. Facts are kind 0.
    uint8 private constant DEFINITION = 1;

    address public owner;
    uint64 private _deployedAt;
    bytes32 public head;
    /// @notice Like `head` but without times, so a writer can predict it.
    bytes32 public history;
    mapping(address account => bool) public isWriter;
    mapping(bytes32 upload => Upload) private _uploads;
    uint256 public viewCount;
    mapping(uint256 id => View) public views;
    /// @dev One more than the id, so that zero is none.
    mapping(address registrar => mapping(bytes32 key => uint256)) private _viewNumbers;

    /// @notice Part of a commit's content. `upload` is zero if it is the whole of it.
    event Piece(bytes32 indexed upload, bytes data);

    /// @notice Extends `previous`, the head before it. `upload`, `firstBlock` and `size` only say
    /// where the content is; everything else is hashed.
    event Committed(
        bytes32 previous,
        uint8 kind,
        bytes32 content,
        bytes32[] claims,
        address writer,
        bool byOwner,
        uint64 time,
        bytes32 upload,
        uint64 firstBlock,
        uint64 size
    );

    event WriterSet(address indexed account, bool allowed);
    event OwnerChanged(address indexed owner);
    event ViewRegistered(uint256 indexed id, bytes32 indexed key, address indexed registrar, bytes32 digest);
    event ViewStruck(uint256 indexed id);

    error NotWriter(address caller);
    error NotOwner(address caller);
    error ZeroOwner();
    /// @notice Another commit came first; the history is now `current`.
    error HistoryMoved(bytes32 current);
    /// @notice The pieces staged so far hash to `staged`, which is not what the commit states.
    error WrongContent(bytes32 staged);
    error UploadClosed();

    modifier onlyWriter() {
        if (!isWriter[msg.sender]) revert NotWriter(msg.sender);
        _;
    }

    modifier onlyOwner() {
        if (msg.sender != owner) revert NotOwner(msg.sender);
        _;
    }

    /// @param definition The table's template, as JSON. It becomes the first commit.
    constructor(bytes memory definition) {
        owner = msg.sender;
        _deployedAt = uint64(block.number);
        isWriter[msg.sender] = true;
        emit OwnerChanged(msg.sender);
        emit WriterSet(msg.sender, true);
        _append(DEFINITION, definition, new bytes32[](0), 0);
    }

    /// @notice All that a reader needs, in one call.
    function state() external view returns (bytes32 currentHead, uint64 deployedAt) {
        return (head, _deployedAt);
    }

    /// @notice Publishes and commits content that fits in one transaction.
    /// @param claims Hashed idempotency keys. Readers skip a commit that repeats one.
    /// @param expected The `history` that the commit must extend, or zero for any.
    function append(uint8 kind, bytes calldata data, bytes32[] calldata claims, bytes32 expected)
        external
        onlyWriter
    {
        _append(kind, data, claims, expected);
    }

    /// @notice Publishes the next piece of the caller's upload `id`. It counts only once committed.
    function stage(bytes32 id, bytes calldata data) external onlyWriter {
        (bytes32 key, Upload storage upload) = _openUpload(id);
        if (upload.content == 0) upload.firstBlock = uint64(block.number);
        upload.content = _extend(upload.content, keccak256(data));
        upload.size += uint64(data.length);
        emit Piece(key, data);
    }

    /// @notice Commits the pieces of the caller's upload `id`, which must hash to `content`.
    /// @dev The upload stays closed for good, so its events can never be mixed with another's.
    function commit(uint8 kind, bytes32 id, bytes32 content, bytes32[] calldata claims, bytes32 expected)
        external
        onlyWriter
    {
        (bytes32 key, Upload storage upload) = _openUpload(id);
        if (content == 0 || upload.content != content) revert WrongContent(upload.content);
        _commit(kind, claims, expected, key, upload);
        upload.content = 0;
        upload.closed = true;
    }

    function setWriter(address account, bool allowed) external onlyOwner {
        isWriter[account] = allowed;
        emit WriterSet(account, allowed);
    }

    function setOwner(address account) external onlyOwner {
        if (account == address(0)) revert ZeroOwner();
        owner = account;
        emit OwnerChanged(account);
    }

    /// @notice Records cached views under the next ids, then strikes off the caller's views with the
    /// keys in `struck`. A record replaces the caller's earlier one with its key.
    /// @dev `registrar` and `time` are set here, whatever the caller gives.
    function updateViews(View[] memory added, bytes32[] calldata struck) external onlyWriter {
        for (uint256 i = 0; i < added.length; ++i) {
            View memory record = added[i];
            _strike(record.key);
            record.registrar = msg.sender;
            record.time = uint64(block.timestamp);
            uint256 id = viewCount++;
            views[id] = record;
            _viewNumbers[msg.sender][record.key] = id + 1;
            emit ViewRegistered(id, record.key, msg.sender, record.digest);
        }
        for (uint256 i = 0; i < struck.length; ++i) {
            _strike(struck[i]);
        }
    }

    /// @notice The digest that `registrar` vouches for under `key`, or zero.
    function digestOf(address registrar, bytes32 key) external view returns (bytes32) {
        uint256 number = _viewNumbers[registrar][key];
        return number == 0 ? bytes32(0) : views[number - 1].digest;
    }

    function _strike(bytes32 key) private {
        uint256 number = _viewNumbers[msg.sender][key];
        if (number == 0) return;
        delete views[number - 1];
        delete _viewNumbers[msg.sender][key];
        emit ViewStruck(number - 1);
    }

    function _append(uint8 kind, bytes memory data, bytes32[] memory claims, bytes32 expected) private {
        emit Piece(0, data);
        Upload memory whole = Upload(_extend(0, keccak256(data)), uint64(block.number), uint64(data.length), true);
        _commit(kind, claims, expected, 0, whole);
    }

    function _commit(uint8 kind, bytes32[] memory claims, bytes32 expected, bytes32 key, Upload memory upload)
        private
    {
        if (expected != 0 && expected != history) revert HistoryMoved(history);
        bool byOwner = msg.sender == owner;
        uint64 time = uint64(block.timestamp);
        emit Committed(
            head, kind, upload.content, claims, msg.sender, byOwner, time, key, upload.firstBlock, upload.size
        );
        bytes32 step = keccak256(abi.encode(kind, upload.content, claims, msg.sender, byOwner));
        history = _extend(history, step);
        head = keccak256(abi.encode(head, step, time));
    }

    function _openUpload(bytes32 id) private view returns (bytes32 key, Upload storage upload) {
        key = keccak256(abi.encode(msg.sender, id));
        upload = _uploads[key];
        if (upload.closed) revert UploadClosed();
    }

    function _extend(bytes32 hash, bytes32 next) private pure returns (bytes32) {
        return keccak256(abi.encode(hash, next));
    }
}
