import NearbyPlatform
import NearbyResources

/// The bytes of one file that have arrived so far, staged out of sight.
///
/// A client may reconnect before its old connection is seen to be dead, so only the latest writer counts.
final class PartialFile: Sendable {
  private struct State {
    var staged: StagedFile?
    var hasher: SHA256Hasher?
    var writer: Int = 0
    var isClosed: Bool = false
  }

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

  /// Makes the caller the writer, and returns its number. Offset zero starts over.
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

  /// Returns the new size.
  func append(_ bytes: UnsafeRawBufferPointer, as writer: Int) throws -> Int64 {
    try state.withLock { state in
      guard state.writer == writer, let staged = state.staged else { throw Self.superseded }
      guard Int64(bytes.count) <= expected.size - staged.size else { throw Self.tooLong }
      try staged.append(bytes)
      state.hasher?.update(bytes)
      return staged.size
    }
  }

  /// Checks the file, then flushes it and makes it visible. `record` runs before a `discard` can return,
  /// so that a batch which ends at this moment still learns of the file.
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

  /// Returns false, and keeps the bytes, if `writer` has been replaced.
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
