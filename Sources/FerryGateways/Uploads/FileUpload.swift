import FerryKit
import NearbyPlatformHTTP
import NearbyResources

/// One request's body on its way into a partial file.
final class FileUpload: HTTPBodySink {
  private let partial: PartialFile
  private let index: Int
  private let batch: Batch
  private let request: HTTPRequest
  private let reply: HTTPResponse
  private var writer: Int?
  private var isSettled: Bool = false

  /// `reply` is sent once the file is flushed and visible.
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
      writer = try settlingFailure { try partial.claim(from: offset) }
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
    try batch.advance(index, to: try settlingFailure { try partial.append(bytes, as: writer ?? 0) })
  }

  func finish() throws -> HTTPResponse {
    try settlingFailure {
      try partial.commit(as: writer ?? 0, options: batch.options) { arrival in
        batch.update { $0.record(arrival, of: index) }
      }
    }
    isSettled = true
    if let refusal = batch.ledger.value.refusals[index] { throw refusal }
    return reply
  }

  func close() {
    if !isSettled && !batch.rules.resumes { fail("the connection was lost", isFinal: false) }
    let leavesBatchIdle: Bool = batch.update { ledger in
      guard ledger.uploads[index] == ObjectIdentifier(self) else { return false }
      ledger.uploads[index] = nil
      return ledger.uploads.isEmpty && ledger.ending == nil && ledger.isOpen(index)
    }
    if leavesBatchIdle && !isSettled { batch.transfer.wait(because: "the connection was lost") }
  }

  /// Records why `step` failed, and turns the error into what the client is told.
  private func settlingFailure<Result>(_ step: () throws -> Result) throws -> Result {
    do {
      return try step()
    } catch {
      isSettled = true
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

  private func fail(_ reason: String, isFinal: Bool) {
    if partial.discard(as: writer) { batch.fail(index, reason: reason, isFinal: isFinal) }
  }
}
