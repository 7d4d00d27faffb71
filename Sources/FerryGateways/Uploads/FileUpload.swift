import FerryKit
import NearbyPlatformHTTP
import NearbyResources

/// Writes the body of one upload request into a `PartialFile`, and records the outcome in the file's `Batch`.
///
/// `Batch.upload` creates it, and the HTTP server calls it on the connection's thread only. Once a newer
/// request has claimed the same file, this upload can neither write to the file nor discard it.
final class FileUpload: HTTPBodySink {
  private let partial: PartialFile
  private let index: Int
  private let batch: Batch
  private let request: HTTPRequest
  private let reply: HTTPResponse
  /// The writer number that `PartialFile.claim` gave this upload, or nil if the claim failed.
  private var writer: Int?
  /// Whether the upload has finished or failed. If it is still false in `close`, the connection was lost.
  private var hasOutcome: Bool = false

  /// Claims `partial` for writing from `offset`. `reply` is the response to send once the file is committed.
  init(
    _ partial: PartialFile, index: Int, from offset: Int64, of batch: Batch, request: HTTPRequest,
    reply: HTTPResponse
  ) throws {
    self.partial = partial
    self.index = index
    self.batch = batch
    self.request = request
    self.reply = reply
    do {
      writer = try recordingFailure { try partial.claim(from: offset) }
      batch.update { $0.uploads[index] = ObjectIdentifier(self) }
      try batch.advance(index, to: offset)
    } catch {
      close()
      throw error
    }
  }

  func append(_ bytes: UnsafeRawBufferPointer) throws {
    if batch.transfer.isPaused {
      try request.wait { [transfer = batch.transfer] in try await transfer.waitWhilePaused() }
    }
    let size: Int64 = try recordingFailure { try partial.append(bytes, as: writer ?? 0) }
    try batch.advance(index, to: size)
  }

  func finish() throws -> HTTPResponse {
    try recordingFailure {
      try partial.commit(as: writer ?? 0, options: batch.options) { arrival in
        batch.update { $0.record(arrival, of: index) }
      }
    }
    hasOutcome = true
    if let refusal = batch.ledger.value.refusals[index] { throw refusal }
    return reply
  }

  func close() {
    if !hasOutcome && !batch.rules.resumes { fail("the connection was lost", isFinal: false) }
    let leavesBatchIdle: Bool = batch.update { ledger in
      guard ledger.uploads[index] == ObjectIdentifier(self) else { return false }
      ledger.uploads[index] = nil
      return ledger.uploads.isEmpty && ledger.ending == nil && ledger.isOpen(index)
    }
    if leavesBatchIdle && !hasOutcome { batch.transfer.wait(because: "the connection was lost") }
  }

  /// Runs `step`. If it throws, records the failure in the batch and throws the `Refusal` for the client.
  private func recordingFailure<Result>(_ step: () throws -> Result) throws -> Result {
    do {
      return try step()
    } catch {
      hasOutcome = true
      switch error {
      case let refusal as Refusal where refusal == PartialFile.superseded:
        try batch.ledger.value.checkOpen(index, otherwise: batch.rules.gone)
        throw refusal
      case let refusal as Refusal:
        fail(refusal.reason, isFinal: false)
        throw refusal
      default:
        let (refusal, reason): (Refusal, String) = Refusal.storage(error)
        batch.update { $0.refusals[index] = refusal }
        fail(reason, isFinal: true)
        throw refusal
      }
    }
  }

  /// Discards the partial file and records the failure, unless a newer upload has claimed the file.
  private func fail(_ reason: String, isFinal: Bool) {
    if partial.discard(as: writer) { batch.fail(index, reason: reason, isFinal: isFinal) }
  }
}
