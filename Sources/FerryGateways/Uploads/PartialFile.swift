import NearbyPlatform
import NearbyResources

/// The staged content of one file whose upload is under way. A `Batch` keeps it between requests, and each
/// `FileUpload` of the file writes to it.
///
/// A client may reconnect before the server notices that its old connection is dead. So each upload gets a
/// writer number, and only the latest writer may append or commit. Every call takes one lock and may block.
final class PartialFile: Sendable {
  private struct State {
    var staged: StagedFile?
    var hasher: SHA256Hasher?
    /// The number of the only writer that may append or commit.
    var writer: Int = 0
    /// Whether the file has been committed or discarded, after which it cannot be claimed.
    var isClosed: Bool = false
  }

  /// The refusal for an upload that a newer one has replaced, or whose offset is not the staged size.
  static let superseded = Refusal(409, "The upload does not continue where the last one stopped.")
  static let tooLong = Refusal(413, "The file is longer than it was said to be.")
  static let tooShort = Refusal(400, "The file is shorter than it was said to be.")

  private let expected: ExpectedFile
  private let series: FileSeries
  private let state = Locked<State>(State())

  init(_ expected: ExpectedFile, in series: FileSeries) {
    self.expected = expected
    self.series = series
  }

  var size: Int64 { state.withLock { $0.staged?.size ?? 0 } }

  /// Makes the caller the only writer, and returns its writer number. `offset` must be the staged size, or
  /// zero to start the file again.
  func claim(from offset: Int64) throws -> Int {
    try state.withLock { state in
      guard !state.isClosed, offset == 0 || offset == state.staged?.size else { throw Self.superseded }
      if offset == 0 {
        exchange(&state.staged, with: nil)?.discard()
        state.staged = try series.stageFile(
          at: expected.path, offeredAs: expected.offeredPath, modified: expected.modified)
        state.hasher = try expected.sha256.map { _ in try SHA256Hasher() }
      }
      state.writer += 1
      return state.writer
    }
  }

  /// Appends `bytes` to the staged file, and returns the file's new size.
  func append(_ bytes: UnsafeRawBufferPointer, as writer: Int) throws -> Int64 {
    try state.withLock { state in
      guard state.writer == writer, let staged = state.staged else { throw Self.superseded }
      guard Int64(bytes.count) <= expected.size - staged.size else { throw Self.tooLong }
      try staged.append(bytes)
      state.hasher?.update(bytes)
      return staged.size
    }
  }

  /// Verifies the file's size and checksum, then flushes it and moves it into the inbox. `record` runs under
  /// the lock that `discard` also takes, so a batch that ends at this moment still records the arrival.
  func commit(as writer: Int, options: ReceiveOptions, record: (Arrival) -> Void) throws {
    try state.withLock { state in
      guard state.writer == writer, let staged = state.staged else { throw Self.superseded }
      guard staged.size == expected.size else { throw Self.tooShort }
      guard state.hasher.map({ hexadecimal($0.finish()) }) == expected.sha256 else {
        throw Refusal(422, "The file does not match its SHA-256.")
      }
      state.isClosed = true
      state.staged = nil
      record(try staged.commit(options: options))
    }
  }

  /// Deletes the staged content and returns true. If `writer` is given and a newer writer has replaced it,
  /// keeps the content and returns false.
  @discardableResult
  func discard(as writer: Int? = nil) -> Bool {
    state.withLock { state in
      guard writer == nil || writer == state.writer else { return false }
      state.isClosed = true
      exchange(&state.staged, with: nil)?.discard()
      return true
    }
  }
}
