import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// An accepted offer whose files arrive one request each. To the user it is one transfer.
final class Batch: Sendable {
  /// Where the two gateways differ.
  struct Rules: Sendable {
    /// Whether the bytes of a broken upload are kept for the client to continue.
    let resumes: Bool
    /// The status for a file that is no longer wanted.
    let gone: Int
    let idle: Duration
    /// Replaces `idle` once only failed files are left.
    let retry: Duration
  }

  /// What a client needs to continue a file.
  struct FileState: Encodable {
    var offset: Int64 = 0
    var isDone: Bool = false
    var isPaused: Bool = false
  }

  let id: Secret = Secret()
  let rules: Rules
  let transfer: TrackedTransfer
  let reception: InboxService
  let ledger: Locked<BatchLedger>
  /// Rings when the batch may be over.
  let bell: (stream: AsyncStream<Void>, continuation: AsyncStream<Void>.Continuation) =
    AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))

  init(files: [ExpectedFile], rules: Rules, transfer: TrackedTransfer, reception: InboxService) {
    self.rules = rules
    self.transfer = transfer
    self.reception = reception
    ledger = Locked(BatchLedger(files: files))

  }

  func state(of index: Int) throws -> FileState {
    // This waits out a commit, so it comes first.
    let offset: Int64 = ledger.withLock { $0.partials[index] }?.size ?? 0
    return try update { ledger in
      if ledger.arrived.contains(index), ledger.refusals[index] == nil { return FileState(isDone: true) }
      try checkOpen(index, in: ledger)
      return FileState(offset: offset, isPaused: transfer.isPaused)
    }
  }

  /// Starts or continues a file. The upload holds the batch open until it is closed.
  func upload(_ index: Int, from offset: Int64, request: HTTPRequest, reply: HTTPResponse) throws
    -> FileUpload
  {
    let partial: PartialFile = try update { ledger in
      try checkOpen(index, in: ledger)
      let file: ExpectedFile = ledger.files[index]
      guard (0...file.size).contains(offset) else { throw Refusal(400, "The offset lies outside the file.") }
      if let length = request.contentLength, length != file.size - offset {
        let refusal: Refusal = length < file.size - offset ? PartialFile.tooShort : PartialFile.tooLong
        if ledger.partials[index] == nil { ledger.fail(index, reason: refusal.reason, isFinal: false) }
        throw refusal
      }
      guard ledger.partials[index] != nil || ledger.partials.count < GatewayLimits.partialFiles else {
        throw Refusal(429, "Too many files are being uploaded at once.")
      }
      let partial: PartialFile = ledger.partials[index] ?? PartialFile(file, inbox: reception.inbox)
      ledger.partials[index] = partial
      return partial
    }
    return try FileUpload(partial, index: index, from: offset, of: self, request: request, reply: reply)
  }

  /// Gives up one file at the client's wish.
  func skip(_ index: Int) {
    ledger.withLock { $0.partials[index] }?.discard()
    update { ledger in
      ledger.fail(index, reason: BatchLedger.Ending.cancelledBySender.reason, isFinal: true)
      ledger.uploads[index] = nil
    }
  }

  func end(_ ending: BatchLedger.Ending) { update { $0.ending = $0.ending ?? ending } }

  /// Counts as activity, and lets `conclude` look again.
  func update<Result>(_ change: (inout BatchLedger) throws -> Result) rethrows -> Result {
    defer { bell.continuation.yield() }
    return try ledger.withLock { ledger in
      ledger.lastActivity = .now
      return try change(&ledger)
    }
  }

  /// Throws unless the file may still be uploaded.
  func checkOpen(_ index: Int, in ledger: BatchLedger) throws {
    if let refusal = ledger.refusals[index] { throw refusal }
    switch ledger.ending {
    case .cancelledHere: throw Refusal(rules.gone, "The receiver cancelled the transfer.")
    case .expired: throw Refusal(rules.gone, "The transfer was silent for too long.")
    case .some: throw Refusal(rules.gone, "The transfer has ended.")
    case nil: guard ledger.isOpen(index) else { throw Refusal(rules.gone, "That file is not expected.") }
    }
  }
}

extension Refusal {
  /// The message as a clause, for this device's own user.
  var reason: String { message.prefix(1).lowercased() + message.dropFirst().dropLast() }
}
